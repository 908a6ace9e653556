package filetools

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	maxWorkers = 8
	// batchTasks is large enough to hide the cost of handing work over.
	batchTasks = 64
	// maxBatchesAhead bounds the memory and the descriptors of a search.
	maxBatchesAhead = 16
)

// task is a file to search, or else a finding that the walk has already made.
type task struct {
	dir     *directory // nil for a finding
	name    string
	finding finding
}

// batch is a run of tasks in path order. It holds its directories open.
type batch struct {
	tasks    []task
	dirs     []*directory
	findings []finding
	done     chan struct{} // closed once findings is complete
}

// treeSearch cuts a walk into batches.
//
// Invariant: batches are searched in any order but reported in the order of
// the walk, so no result depends on scheduling. Checked by
// TestGrepTruncatesInPathOrder.
type treeSearch struct {
	fs    FS
	query *query
	// Every batch goes to both channels, which are drained to the end.
	toSearch, toReport chan *batch

	filling    *batch
	sawIgnored bool
}

// searchTree reports the findings below root until report returns false. It
// takes over root's descriptor, and leaves no goroutine behind.
func searchTree(ctx context.Context, q *query, w walker, root file, shown string, report func(finding) bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t := &treeSearch{
		fs: w.fs, query: q, filling: newBatch(),
		toSearch: make(chan *batch, maxBatchesAhead), toReport: make(chan *batch, maxBatchesAhead),
	}
	w.ctx, w.visitor = ctx, t

	var running sync.WaitGroup
	var err error
	running.Go(func() {
		err = w.walk(root, shown)
		t.send()
		close(t.toSearch)
		close(t.toReport)
	})
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		running.Go(func() {
			s := newSearcher(ctx, q)
			defer s.release()
			for b := range t.toSearch {
				t.run(s, b)
			}
		})
	}
	full := false
	for b := range t.toReport {
		<-b.done
		for _, f := range b.findings {
			if full = full || !report(f); full {
				stop()
				break
			}
		}
	}
	running.Wait()
	return err
}

func newBatch() *batch {
	return &batch{tasks: make([]task, 0, batchTasks), done: make(chan struct{})}
}

func (t *treeSearch) visit(dir *directory, e entry, names []string, ignored bool) bool {
	isDir := e.kind == unix.DT_DIR
	if !t.query.selects(names, isDir) {
		return false
	}
	switch {
	case e.kind == unix.DT_REG && !ignored:
		t.add(task{dir: dir, name: e.name})
	case !isDir && t.fs.IsSecret(dir.path, e.name):
		t.add(task{finding: secretFinding(dir, e.name)})
	case ignored && !t.sawIgnored:
		t.sawIgnored = true
		t.add(task{finding: finding{kind: foundIgnored}})
	}
	return true
}

func (t *treeSearch) unreadable() { t.add(task{finding: finding{kind: foundUnreadable}}) }

func secretFinding(dir *directory, name string) finding {
	return finding{kind: foundSecret, text: listed(join(dir.shown, name))}
}

func (t *treeSearch) add(next task) {
	// Few directories a batch keep the open descriptors few.
	const batchDirs = 4
	if dirs := t.filling.dirs; next.dir != nil && (len(dirs) == 0 || dirs[len(dirs)-1] != next.dir) {
		if len(dirs) == batchDirs {
			t.send()
		}
		next.dir.hold()
		t.filling.dirs = append(t.filling.dirs, next.dir)
	}
	if t.filling.tasks = append(t.filling.tasks, next); len(t.filling.tasks) == batchTasks {
		t.send()
	}
}

func (t *treeSearch) send() {
	t.toSearch <- t.filling
	t.toReport <- t.filling
	t.filling = newBatch()
}

// run searches a batch. It stops once the batch alone overflows the result.
func (t *treeSearch) run(s *searcher, b *batch) {
	matches, size := 0, 0
	hasRoom := func() bool { return matches <= t.query.limit && size <= MaxOutputBytes }
	record := func(f finding) bool {
		b.findings = append(b.findings, f)
		if f.kind == foundMatch {
			matches, size = matches+1, size+len(f.text)
		}
		return hasRoom()
	}
	for _, next := range b.tasks {
		if !hasRoom() || s.ctx.Err() != nil {
			break
		}
		if next.dir == nil {
			record(next.finding)
			continue
		}
		err := t.searchEntry(s, next, record)
		if wall, refused := errors.AsType[refusal](err); refused && wall.Refused() == secretRule {
			record(secretFinding(next.dir, next.name))
		} else if errors.Is(err, errUTF16) {
			record(finding{kind: foundUTF16, text: listed(join(next.dir.shown, next.name))})
		} else if err != nil && !errors.Is(err, errBinary) {
			record(finding{kind: foundUnreadable})
		}
	}
	for _, dir := range b.dirs {
		dir.release()
	}
	close(b.done)
}

func (t *treeSearch) searchEntry(s *searcher, e task, report func(finding) bool) error {
	fd, size, err := t.fs.OpenEntry(e.dir.fd, e.dir.path, e.name)
	if err != nil {
		return err
	}
	f := file{fd: fd, size: size}
	defer f.close()
	return s.search(f, e.dir.shown, e.name, report)
}
