package broker

import (
	"testing"

	"supervisor/internal/jail/filter"
)

func TestEveryTrappedCallHasAHandler(t *testing.T) {
	traps, err := filter.TrapsByNumber()
	if err != nil || len(traps) < len(filter.Traps)/2 {
		t.Fatalf("%d traps, %v", len(traps), err)
	}
	for _, trap := range filter.Traps {
		if handlers[trap.Op] == nil {
			t.Errorf("%s has none", trap.Syscall)
		}
	}
}
