package audit

import (
	"errors"
	"slices"
)

var (
	errUnfinished = errors.New("the last line is unfinished, as after a crash or during a write; the next record repairs it")
	errCut        = errors.New("the file ends in the middle of a line")
	errMissed     = errors.New("earlier records were rotated away before they could be read")
)

// Read visits every line, the oldest first, until visit fails. It creates
// nothing, and a log that does not exist is empty.
func Read(folder string, visit func(Line) error) error {
	all, err := snapshot(folder)
	if err != nil {
		return inLog(folder, err)
	}
	defer all.close()
	buf := new([maxLineSize]byte)
	for _, s := range all {
		unfinished, err := s.drain(buf, visit)
		switch {
		case err != nil || !unfinished:
		case s.number > 0: // a writer repairs a file before it archives it
			err = visit(s.next(nil, errCut))
		default:
			err = visit(s.next(nil, errUnfinished))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Follow is Read without an end. It calls wait whenever it has caught up, and
// returns the first error of either function.
func Follow(folder string, visit func(Line) error, wait func() error) error {
	f := &follower{visit: visit}
	defer func() { f.held.close() }()
	for {
		all, err := snapshot(folder)
		if err != nil {
			return inLog(folder, err)
		}
		if err := f.advance(all); err != nil {
			return err
		}
		if err := wait(); err != nil {
			return err
		}
	}
}

type follower struct {
	visit func(Line) error
	buf   [maxLineSize]byte
	// held is the previous snapshot. Being open, its files keep their identities.
	held sources
}

// advance visits what a snapshot adds to the previous one.
func (f *follower) advance(all sources) error {
	previous := f.held
	defer previous.close()
	f.held = all
	for _, old := range previous {
		if i := slices.IndexFunc(all, func(s *source) bool { return s.id == old.id }); i >= 0 {
			all[i].position = old.position
		} else if _, err := old.drain(&f.buf, f.visit); err != nil { // removed, but still open
			return err
		}
	}
	if len(previous) > 0 && len(all) > 0 && all[0].number > previous.lastNumber()+1 {
		if err := f.visit(all[0].next(nil, errMissed)); err != nil {
			return err
		}
	}
	for _, s := range all {
		if _, err := s.drain(&f.buf, f.visit); err != nil {
			return err
		}
	}
	return nil
}

// lastNumber returns the number that the newest file has, or will get as an archive.
func (all sources) lastNumber() (number uint64) {
	for _, s := range all {
		number = max(s.number, number+1)
	}
	return number
}
