package audit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// Line is one line of the log, or with Err a place where there is none to be had.
type Line struct {
	File   string
	Number int    // from 1
	Bytes  []byte // without the newline, and valid only during the visit
	Err    error
}

// Finding is something to say about one line.
type Finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Problem string `json:"problem"`
}

// Finding places a problem at the line.
func (l Line) Finding(problem error) Finding {
	return Finding{File: l.File, Line: l.Number, Problem: problem.Error()}
}

func (f Finding) String() string { return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Problem) }

var errTooLong = errors.New("the line is longer than any record")

// source is one of the log's files, open for reading. Readers take no lock, so a
// slow one holds up no writer.
type source struct {
	number uint64 // of an archive, or zero
	fd     int
	id     fileID
	position
}

type position struct {
	offset   int64
	lines    int
	skipping bool // in a line that is too long
}

func (s *source) name() string {
	if s.number == 0 {
		return currentName
	}
	return archiveName(s.number)
}

// next describes the line after the last one visited.
func (s *source) next(content []byte, err error) Line {
	return Line{File: s.name(), Number: s.lines + 1, Bytes: content, Err: err}
}

// drain visits the whole lines that are new, and reports whether part of one
// follows. That part is read afresh next time, because a repair may replace it.
func (s *source) drain(buf *[maxLineSize]byte, visit func(Line) error) (unfinished bool, err error) {
	for {
		n, err := unix.Pread(s.fd, buf[:], s.offset)
		if err != nil {
			return false, fmt.Errorf("%s: %w", s.name(), err)
		}
		whole := bytes.LastIndexByte(buf[:n], '\n') + 1
		if whole == 0 && n < len(buf) {
			return n > 0 && !s.skipping, nil
		}
		if whole == 0 {
			whole = n
		}
		for line := range bytes.Lines(buf[:whole]) {
			if err := s.take(line, visit); err != nil {
				return false, err
			}
		}
	}
}

// take consumes a line, or a buffer's worth of one that is too long.
func (s *source) take(line []byte, visit func(Line) error) (err error) {
	content, ended := bytes.CutSuffix(line, []byte("\n"))
	switch {
	case s.skipping:
	case ended:
		err = visit(s.next(content, nil))
	default:
		err = visit(s.next(nil, errTooLong))
	}
	s.offset += int64(len(line))
	if s.skipping = !ended; ended {
		s.lines++
	}
	return err
}

// sources is the log's files, the oldest first.
type sources []*source

func (all sources) close() {
	for _, s := range all {
		unix.Close(s.fd)
	}
}

// snapshot opens the files as they were at one moment. A missing log has none.
func snapshot(folder string) (sources, error) {
	if folder == "" {
		return nil, nil
	}
	dir, err := openFolder(unix.AT_FDCWD, folder)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	defer unix.Close(dir)
	for {
		before, err := listArchives(dir)
		if err != nil {
			return nil, unlessAbsent(err)
		}
		all, err := openSources(dir, before)
		if err != nil {
			return nil, err
		}
		// Every rotation changes the list.
		if after, err := listArchives(dir); err == nil && slices.Equal(before, after) {
			return all, nil
		}
		all.close()
	}
}

func openSources(dir int, archives []uint64) (all sources, err error) {
	for _, number := range slices.Concat(archives, []uint64{0}) {
		s := &source{number: number}
		fd, st, err := openFile(dir, s.name(), unix.O_RDONLY)
		if err == nil {
			s.fd, s.id = fd, idOf(&st)
			all = append(all, s)
		} else if unlessAbsent(err) != nil {
			all.close()
			return nil, err
		}
	}
	return all, nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}
