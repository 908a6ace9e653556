package setup

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"supervisor/internal/configfile"
	"supervisor/internal/jail/plan"
)

// A Change is all that setting up an agent, or undoing that, would write. Making one writes nothing.
type Change struct {
	// Edits are those with something to say.
	Edits []*Edit
	// Flags are those that "serve" then gets.
	Flags []string
	// order has the record too, placed so that a crash leaves nothing that it does not cover.
	order []*Edit
}

// Apply writes every file, or none.
func (c *Change) Apply() error { return applyAll(c.order) }

// IsEmpty reports whether Apply has nothing to write.
func (c *Change) IsEmpty() bool { return !slices.ContainsFunc(c.order, (*Edit).changes) }

// Lines describe the change for a person.
func (c *Change) Lines() (lines []string) {
	for _, e := range c.Edits {
		switch {
		case e.old == nil:
			lines = append(lines, e.Path+" (new)")
		case e.new == nil:
			lines = append(lines, e.Path+" (deleted)")
		default:
			lines = append(lines, e.Path)
		}
		for _, line := range e.Lines {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}

func untouched(path string, err error) error {
	return fmt.Errorf("%s: %w. Nothing was changed", path, err)
}

// Install registers program as the agent's server. With nil flags it keeps those that are registered, or takes DefaultFlags.
func (r *Recipe) Install(host *plan.Host, program string, flags []string) (*Change, error) {
	done, recordFile, err := readRecord(host, r.Name)
	if err != nil {
		return nil, err
	}
	c := &Change{}
	err = r.eachFile(host, program, func(file *recipeFile, e *Edit, values map[string]string) error {
		steps, err := file.write(e, host, values, flags)
		if err != nil {
			return untouched(e.Path, err)
		}
		if c.Flags = append(c.Flags, e.flags...); e.changes() {
			noted := done.of(e.Path)
			noted.IsOurs, noted.Steps, e.made = file.Output != nil, append(noted.Steps, steps...), noted.Made
			c.Edits = append(c.Edits, e)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(c.Edits) > 0 {
		recordFile.new, err = json.MarshalIndent(done, "", " ")
		c.order = append([]*Edit{recordFile}, c.Edits...)
	}
	return c, err
}

// eachFile opens the files in order. values is what the words in braces stand for by then.
func (r *Recipe) eachFile(host *plan.Host, program string, visit func(file *recipeFile, e *Edit, values map[string]string) error) error {
	values := map[string]string{"{program}": program}
	for _, file := range r.Files {
		path, err := file.locate(host)
		if err != nil {
			return err
		}
		values["{"+file.Name+"}"] = path
		e, err := open(path)
		if err == nil {
			err = visit(&file, e, values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *recipeFile) write(e *Edit, host *plan.Host, values map[string]string, flags []string) (steps []step, err error) {
	if f.Output != nil {
		e.Lines = []string{"+ " + f.Output.String()}
		e.new, err = f.Output.run(host)
		return nil, err
	}
	want, err := configfile.Parse(configfile.TOML, []byte(f.Settings))
	if err != nil {
		return nil, err
	}
	fill(want.Root, host, values)
	m := merger{flags: flags, preferences: f.Preferences}
	if m.doc, err = configfile.Parse(configfile.FormatOf(e.Path), e.old); err != nil {
		return nil, err
	}
	if err = m.mergeAll(nil, want.Root); err == nil && f.Rules != "" {
		err = m.checkOrder(want.Root.Find(f.Rules))
	}
	e.new, e.Lines, e.flags = m.doc.Bytes(), m.lines, m.registered
	return m.steps, err
}

// Undo takes back what Install has written, apart from what the user has changed since.
func (r *Recipe) Undo(host *plan.Host) (*Change, error) {
	done, recordFile, err := readRecord(host, r.Name)
	if err != nil {
		return nil, err
	}
	c := &Change{}
	for _, file := range slices.Backward(done.Files) {
		e, err := open(file.Path)
		if err != nil {
			return nil, err
		}
		if err := file.undo(e); err != nil {
			return nil, untouched(file.Path, err)
		}
		if e.changes() || len(e.Lines) > 0 {
			c.Edits = append(c.Edits, e)
		}
	}
	recordFile.new = nil
	c.order = append(slices.Clone(c.Edits), recordFile)
	return c, nil
}

func (f *fileRecord) undo(e *Edit) (err error) {
	switch e.made = f.Made; {
	case e.old == nil || f.IsOurs && f.Made != "":
		e.new = nil
		return nil
	case f.IsOurs: // settings that came with it still name it
		e.Lines = []string{"  it stays, since it was there before the setup"}
		return nil
	}
	if e.new, e.Lines, err = revert(configfile.FormatOf(f.Path), e.old, f.Steps); err != nil {
		return err
	}
	// A file that has since become a link belongs to the user's dotfiles.
	isBare := !slices.ContainsFunc(e.new, func(c byte) bool { return c > ' ' && c != '{' && c != '}' })
	if _, notLink := os.Readlink(f.Path); f.Made != "" && isBare && notLink != nil {
		e.new = nil
	}
	return nil
}
