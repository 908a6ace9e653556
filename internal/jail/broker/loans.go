package broker

import (
	"hash/maphash"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// loans are the files that workers are injecting in one step. The caller then runs
// on before the worker has let go of the file, and the worker's hold would keep
// alive a lock that the caller has dropped. So no call on a file of the same name is
// answered before the loan has ended. Checked by the work case closed-files-are-closed.
type loans [256]loan

// A loan is zero, or part of a call's id above the bit forWriting.
type loan struct{ atomic.Uint32 }

const (
	forWriting = 1 << iota
	lent
	loanIDShift = iota
)

var nameSeed = maphash.MakeSeed()

func (l *loans) of(path string) *loan {
	name := path[strings.LastIndexByte(path, '/')+1:]
	return &l[maphash.String(nameSeed, name)%uint64(len(l))]
}

// begin reports false if another loan is in the way, and the descriptor must be given instead.
func (l *loan) begin(id uint64, kind resultKind) bool {
	value := uint32(id)<<loanIDShift | lent
	if kind == lendForWriting {
		value |= forWriting
	}
	return l.CompareAndSwap(0, value)
}

func (l *loan) end() { l.Store(0) }

// outlast returns once the present loan has ended, if it has any of the given bits.
// Its worker needs only a turn on a processor.
func (l *loan) outlast(bits uint32) {
	const spins, yields = 20_000, 20
	for turn, value := 0, l.Load(); value&bits != 0 && l.Load() == value; turn++ {
		switch {
		case turn < spins:
		case turn < spins+yields:
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // it cannot fail
		default:
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil) // waking early does no harm
		}
	}
}

// outlastWriters returns when the files now lent for writing are let go. Until then
// one that is made executable would be too busy to run.
func (l *loans) outlastWriters() {
	for i := range l {
		l[i].outlast(forWriting)
	}
}
