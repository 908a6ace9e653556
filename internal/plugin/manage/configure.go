package manage

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	"supervisor/internal/plugin"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/text"
)

// Setting is a variable, and what it has been given.
type Setting struct {
	manifest.Variable
	Value *plugin.Value `json:"value"`
	// mayBind says that its manifest has credentials.read.
	mayBind bool
}

// String is not yet safe for a terminal.
func (s Setting) String() string {
	about := map[bool]string{true: "secret", false: "plain"}[s.Secret] + ", " + map[bool]string{true: "required", false: "optional"}[s.Required]
	given := "not set"
	if s.Value != nil {
		given = map[plugin.ValueKind]string{
			plugin.Plain: "set to " + strconv.Quote(s.Value.Text), plugin.Bound: "bound to your secret " + s.Value.Text,
			plugin.InKeyring: "set, in the keyring", plugin.InKernel: "set, in the kernel's keyring",
		}[s.Value.Kind]
	}
	line := fmt.Sprintf("%s (%s): %s", s.Name, about, given)
	for _, words := range [...]string{s.Label, s.Description} {
		if words != "" {
			line += "; " + strconv.Quote(words)
		}
	}
	return line
}

// Allows says whether a variable may get a value of that kind. It quotes no value.
func (s Setting) Allows(kind plugin.ValueKind) error {
	switch {
	case kind == plugin.Plain && s.Secret:
		return fmt.Errorf("%s is secret, and every process can read arguments; pass only its name, and type or pipe the value", s.Name)
	case kind == plugin.Bound && !s.mayBind:
		return fmt.Errorf("the plugin lacks %s, so it gets none of your own secrets; enter a value for it instead", manifest.CredentialsRead)
	}
	return nil
}

func settingsOf(r *plugin.Record, m *manifest.Manifest) []Setting {
	settings := []Setting{}
	for _, v := range m.Variables() {
		s := Setting{Variable: v, mayBind: m.Permissions.Has(manifest.CredentialsRead)}
		if value, ok := r.ValueOf(m, v); ok {
			s.Value = &value
		}
		settings = append(settings, s)
	}
	return settings
}

// Configuration is a plugin's variables at one moment.
type Configuration struct {
	ID        string    `json:"id"`
	Variables []Setting `json:"variables"`

	instance, accounts string
}

// Configuration returns the variables of the reviewed copy, and those that only a pending one has.
// One is secret if either copy says so, since a value in a keyring serves both.
func (m Manager) Configuration(id string) (*Configuration, error) {
	state, err := m.Store.Read()
	if err != nil {
		return nil, err
	}
	r, err := m.find(state, id)
	if err != nil {
		return nil, err
	}
	c := &Configuration{ID: id, Variables: []Setting{}, instance: r.Instance, accounts: "plugin/" + path.Base(m.Store.Folder) + "/" + r.Instance + "/"}
	for _, from := range slices.Compact([]*plugin.Copy{cmp.Or(r.Reviewed, r.Pending), r.Latest()}) {
		parsed, err := m.Store.Manifest(from)
		if err != nil {
			return nil, err
		}
		for _, s := range settingsOf(r, parsed) {
			if i := slices.IndexFunc(c.Variables, func(known Setting) bool { return known.Name == s.Name }); i < 0 {
				c.Variables = append(c.Variables, s)
			} else if s.Secret {
				c.Variables[i].Secret = true
			}
		}
	}
	return c, nil
}

// Find does not quote the name, since people paste a value where it belongs.
func (c *Configuration) Find(name string) (Setting, error) {
	var names []string
	for _, s := range c.Variables {
		if s.Name == name {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return Setting{}, fmt.Errorf("%s has no such variable%s; its variables are: %s", c.ID, text.Slip(name, names), join(names))
}

// Account names a variable's entry in a keyring. It is this plugin's in this project alone,
// and is no valid name for one of the user's secrets.
func (c *Configuration) Account(name string) string { return c.accounts + name }

// Set records values, and forgets those that are nil. It returns the values that are no longer in use.
func (m Manager) Set(c *Configuration, values map[string]*plugin.Value) (dropped map[string]plugin.Value, err error) {
	dropped = map[string]plugin.Value{}
	return dropped, m.change(c.ID, func(_ *plugin.State, r *plugin.Record) error {
		if r.Instance != c.instance {
			return fmt.Errorf("%s was replaced meanwhile; configure it again", c.ID)
		}
		if r.Values == nil {
			r.Values = map[string]plugin.Value{}
		}
		for name, value := range values {
			if old, ok := r.Values[name]; ok && (value == nil || *value != old) {
				dropped[name] = old
			}
			if delete(r.Values, name); value != nil {
				r.Values[name] = *value
			}
		}
		return nil
	})
}
