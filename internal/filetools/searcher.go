package filetools

import (
	"context"
	"errors"
)

// searcher searches one file after another with the same memory.
type searcher struct {
	ctx           context.Context
	query         *query
	chunks, aside *buffer
}

func newSearcher(ctx context.Context, q *query) *searcher {
	return &searcher{ctx: ctx, query: q, chunks: newBuffer(chunkBytes), aside: newBuffer(chunkBytes)}
}

func (s *searcher) release() {
	s.chunks.release()
	s.aside.release()
}

// search reports the matches in f, shown as name in dir, until report returns false.
// It returns errBinary only for a file of which it has searched nothing.
func (s *searcher) search(f file, dir, name string, report func(finding) bool) error {
	q := s.query
	sc := scanner{
		expr:   q.expr,
		chunks: source{ctx: s.ctx, file: f, buf: s.chunks.bytes},
		aside:  source{ctx: s.ctx, file: f, buf: s.aside.bytes},
	}
	rows := rowWriter{src: &sc.aside, context: q.context, report: report}
	sc.found = func(l line) bool {
		if rows.path == "" {
			rows.path = listed(join(dir, name))
		}
		if q.filesOnly {
			report(finding{text: rows.path + "\n"})
			return false
		}
		return rows.add(l)
	}
	err := sc.scan()
	rows.flush(unlimited)
	if errors.Is(err, errBinary) && sc.searched {
		report(finding{kind: foundNUL, text: listed(join(dir, name))})
		return nil
	}
	return err
}
