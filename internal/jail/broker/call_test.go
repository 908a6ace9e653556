package broker

import (
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
)

func TestEveryOperationHasAHandler(t *testing.T) {
	for _, trap := range filter.Traps {
		if handlers[trap.Op] == nil {
			t.Errorf("%s has no handler", trap.Syscall)
		}
	}
}

// The broker finds a call's row by its number, so no variant may have two.
func TestEveryVariantReadsItsOwnRows(t *testing.T) {
	for variant, want := range map[filter.Variant]filter.Op{0: filter.OpSetLimit, filter.OnHost(true): filter.OpOnProcess} {
		traps, err := filter.TrapsByNumber(variant)
		if err != nil || traps[unix.SYS_PRLIMIT64].Op != want {
			t.Errorf("variant %d: %v, %+v", variant, err, traps[unix.SYS_PRLIMIT64])
		}
	}
}
