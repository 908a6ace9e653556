package manage

import (
	"cmp"
	"slices"

	"supervisor/internal/plugin"
	"supervisor/internal/plugin/manifest"
)

// Status says how far a plugin has come.
type Status string

// The values of Status.
const (
	Discovered Status = "discovered" // in the project's own folder, and never reviewed
	Invalid    Status = "invalid"    // likewise, and it breaks a rule
	Imported   Status = "imported"   // never enabled
	Enabled    Status = "enabled"
	Disabled   Status = "disabled"
)

// Entry is one line of the list. Its Copy is the reviewed one, if there is one.
type Entry struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	plugin.Copy
	// Update is other content, which awaits a review.
	Update *plugin.Copy `json:"update,omitempty"`
	// Missing are the required variables that have no value.
	Missing []string `json:"missing,omitempty"`
	Problem string   `json:"problem,omitempty"`
}

// List returns the plugins by id. It returns the imported ones also beside an error about the project's own.
func (m Manager) List() ([]Entry, error) {
	state, err := m.Store.Read()
	if err != nil {
		return nil, err
	}
	own, err := m.discover()
	entries := []Entry{}
	for _, id := range allIDs(state, own...) {
		e := Entry{ID: id, Status: Invalid, Copy: plugin.Copy{Source: m.ownFolder(id)}}
		r := state.Plugins[id]
		if r != nil {
			e = m.describe(id, r)
		}
		switch p, isOwn, err := m.readOwn(r, id); {
		case err != nil:
			e.Problem = oneLine(err)
		case r == nil && !manifest.IsID(id):
			e.Problem = "the folder's name is no plugin's id; rename it"
		case r == nil && isOwn:
			e.Status, e.Copy = Discovered, *p.Copy()
		case isOwn && p.Digest() != e.Digest:
			e.Update = p.Copy()
		case !isOwn && slices.Contains(own, id):
			e.Problem = "it hides the project's own plugin of this id; remove it to use that one"
		}
		entries = append(entries, e)
	}
	return entries, err
}

func (m Manager) describe(id string, r *plugin.Record) Entry {
	e := Entry{ID: id, Status: Imported, Copy: *cmp.Or(r.Reviewed, r.Pending)}
	if r.Reviewed != nil {
		e.Status, e.Update = map[bool]Status{true: Enabled, false: Disabled}[r.Enabled], r.Pending
	}
	parsed, err := m.Store.Manifest(&e.Copy)
	if err != nil {
		e.Problem = oneLine(err)
		return e
	}
	for _, s := range settingsOf(r, parsed) {
		if s.Required && s.Value == nil {
			e.Missing = append(e.Missing, s.Name)
		}
	}
	return e
}

// Entry returns that of one imported plugin.
func (m Manager) Entry(id string) (Entry, error) {
	state, err := m.Store.Read()
	if err != nil {
		return Entry{}, err
	}
	r, err := m.find(state, id)
	if err != nil {
		return Entry{}, err
	}
	return m.describe(id, r), nil
}
