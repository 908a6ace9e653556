package mcpproc

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
	"supervisor/internal/sys"
)

// How much of a server's end is told.
const (
	keptRefusals = 3
	keptBytes    = 2000
)

// theCommand is the number of a server's only call.
const theCommand = 1

// A witness logs a server's refusals, and keeps the last of those and of its standard error.
type witness struct {
	name    string
	advisor func() refusals.Advisor
	journal *cli.Journal
	// silent is closed at the end of standard error. It is nil until that is read.
	silent chan struct{}

	mu       sync.Mutex
	digest   refusals.Digest
	refusals []string
	words    tail
}

func newWitness(name string, p *plan.Plan, journal *cli.Journal) *witness {
	return &witness{name: name, journal: journal, advisor: sync.OnceValue(func() refusals.Advisor { return refusals.NewAdvisor(p) })}
}

func (w *witness) say(message string) {
	cli.Say("server " + w.name + ": " + w.journal.Redactor.String(message))
}

func (w *witness) refused(call uint64, r *pathguard.Refusal, _ uint64) {
	if !w.advisor().IsReal(r) {
		return
	}
	expected := w.advisor().Rules.IsExpected(r)
	if w.journal.Refusal(call, r, expected); expected {
		return
	}
	line := w.advisor().Describe(r)
	w.mu.Lock()
	w.refusals = append(slices.DeleteFunc(w.refusals, func(known string) bool { return known == line }), line)
	w.refusals = w.refusals[max(0, len(w.refusals)-keptRefusals):]
	isShown := w.digest.Admit(r)
	w.mu.Unlock()
	if isShown {
		w.say(line)
	}
}

func (w *witness) refusedHost(r *pathguard.Refusal) string {
	w.refused(theCommand, r, 0)
	return w.advisor().Describe(r)
}

// suspectArguments reports the host's paths that a failed server's command names, and that its jail lacks.
// Looking for a file is not trapped, so the server has only said that its script does not exist.
func (w *witness) suspectArguments(p *plan.Plan) {
	for _, argument := range p.Server().Command[1:] {
		if !path.IsAbs(argument) {
			continue
		}
		if r := w.wallBefore(path.Clean(argument), &p.Rules); r != nil && !w.hasRefused(r) {
			w.refused(theCommand, r, 0)
		}
	}
}

// wallBefore returns nil if the jail has the path, or the host lacks it too.
func (w *witness) wallBefore(written string, spec *pathguard.Spec) *pathguard.Refusal {
	onHost, err := filepath.EvalSymlinks(written)
	if err != nil || slices.ContainsFunc(spec.Areas, func(a pathguard.Area) bool { return sys.Within(a.Path, onHost) }) {
		return nil
	}
	if zone := w.advisor().Rules.Judge(pathguard.Read, onHost, pathguard.File).Zone(); zone != pathguard.Outside && zone != pathguard.Private {
		return nil
	}
	for _, anchor := range spec.Anchors {
		if anchor.Mark == pathguard.Hidden && sys.Within(onHost, anchor.Path) {
			return &pathguard.Refusal{Op: pathguard.Read, Path: written, Rule: pathguard.RuleHidden, Origin: anchor.Origin}
		}
	}
	return &pathguard.Refusal{Op: pathguard.Read, Path: written, Rule: pathguard.RuleOutside}
}

func (w *witness) hasRefused(r *pathguard.Refusal) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.digest.Has(r)
}

// listen returns the server's standard error. It is redacted before it is cut, so that no part of a secret is left.
func (w *witness) listen() (int, error) {
	ours, theirs, err := pipe(readEnd)
	if err != nil {
		return -1, err
	}
	w.silent = make(chan struct{})
	go func(from *os.File) {
		defer close(w.silent)
		redacted := w.journal.Redactor.Writer(&w.words)
		_, _ = io.Copy(redacted, from) // what has come is told
		redacted.Close()
	}(ours)
	return theirs, nil
}

// account adds what the witness has kept to the cause of a server's end.
//
// Precondition: the jail and its network are closed.
func (w *witness) account(cause error) error {
	if w.silent != nil {
		select {
		case <-w.silent:
		case <-time.After(time.Second): // a jail that shares the host may have passed the pipe on
		}
	}
	account := w.journal.Redactor.String(strings.Join(append([]string{cause.Error()}, w.refusals...), "; "))
	if words := w.words.String(); words != "" {
		account += "; its last words: " + words
	}
	return errors.New(account)
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu    sync.Mutex
	kept  []byte
	isCut bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.isCut = t.isCut || len(t.kept)+len(p) > keptBytes
	fresh := p[max(0, len(p)-keptBytes):]
	t.kept = append(slices.Delete(t.kept, 0, max(0, len(t.kept)+len(fresh)-keptBytes)), fresh...)
	return len(p), nil
}

// String puts the lines on one.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for line := range strings.Lines(string(t.kept)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	if t.isCut && len(lines) > 0 {
		lines[0] = "..." + lines[0]
	}
	return strings.Join(lines, " | ")
}
