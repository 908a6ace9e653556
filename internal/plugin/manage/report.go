package manage

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"time"

	"supervisor/internal/hostrule"
	"supervisor/internal/plugin"
	"supervisor/internal/plugin/bundle"
	"supervisor/internal/plugin/manifest"
)

// Report is all that a person decides on.
type Report struct {
	ID      string `json:"id"`
	Project string `json:"project"`
	*plugin.Copy
	// Folder is where the person can read the very bytes.
	Folder            string             `json:"folder"`
	Manifest          *manifest.Manifest `json:"manifest"`
	Permissions       []manifest.Meaning `json:"permissions"`
	Files             []FileReport       `json:"files"`
	LocalHosts        []string           `json:"local_hosts"`
	Variables         []Setting          `json:"variables"`
	PublisherApproved bool               `json:"publisher_approved"`
	Update            *Update            `json:"update,omitempty"`
	Token             string             `json:"token"`
	Expires           time.Time          `json:"expires"`
}

// FileReport describes one file.
type FileReport struct {
	Path       string `json:"path"`
	Size       int    `json:"size"`
	Executable bool   `json:"executable"`
}

// Update compares a copy with the one that was reviewed before.
type Update struct {
	From           *plugin.Copy         `json:"from"`
	NewPermissions manifest.Permissions `json:"new_permissions"`
	NewHosts       []string             `json:"new_hosts"`
	// ChangedFiles include those that are new or gone.
	ChangedFiles []string `json:"changed_files"`
}

func (m Manager) report(state *plugin.State, r *plugin.Record) (*Report, error) {
	c := r.Latest()
	b, err := m.load(c)
	if err != nil {
		return nil, err
	}
	report := &Report{
		ID: b.Manifest.ID, Project: m.Store.Project, Copy: c, Folder: m.Store.PathOf(c), Manifest: b.Manifest,
		Variables: settingsOf(r, b.Manifest), PublisherApproved: c.Signer != "" && isApproved(state, c.Signer),
		Permissions: []manifest.Meaning{}, LocalHosts: []string{},
	}
	for _, meaning := range manifest.Meanings {
		if b.Manifest.Permissions.Has(meaning.Permission) {
			report.Permissions = append(report.Permissions, meaning)
		}
	}
	for _, f := range b.Files {
		report.Files = append(report.Files, FileReport{f.Path, len(f.Data), f.IsExecutable})
	}
	for _, host := range hostsOf(b.Manifest) {
		if isLocal(host) {
			report.LocalHosts = append(report.LocalHosts, host)
		}
	}
	if r.Pending != nil && r.Reviewed != nil {
		old, err := m.load(r.Reviewed)
		if err != nil { // then all counts as new
			old = &bundle.Bundle{Manifest: &manifest.Manifest{}}
		}
		report.Update = compare(r.Reviewed, old, b)
	}
	return report, nil
}

func hostsOf(m *manifest.Manifest) (hosts []string) {
	for _, server := range m.MCP {
		hosts = append(hosts, server.Hosts...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// isLocal leaves out other names than localhost, since the proxy lets none of them lead to a private address.
func isLocal(host string) bool {
	rule, err := hostrule.ParseAllow(host, "")
	if address, isAddress := rule.Address(); isAddress {
		return !hostrule.IsPublic(address)
	}
	return err != nil || rule.IsLoopback() || strings.HasSuffix(rule.Host, ".localhost")
}

func compare(from *plugin.Copy, old, next *bundle.Bundle) *Update {
	hosts, gone := hostsOf(old.Manifest), map[string]bundle.File{}
	u := &Update{
		From:           from,
		NewPermissions: slices.DeleteFunc(append(manifest.Permissions{}, next.Manifest.Permissions...), old.Manifest.Permissions.Has),
		NewHosts:       slices.DeleteFunc(append([]string{}, hostsOf(next.Manifest)...), func(host string) bool { return slices.Contains(hosts, host) }),
	}
	for _, f := range old.Files {
		gone[f.Path] = f
	}
	for _, f := range next.Files {
		if was, ok := gone[f.Path]; !ok || was.IsExecutable != f.IsExecutable || !bytes.Equal(was.Data, f.Data) {
			u.ChangedFiles = append(u.ChangedFiles, f.Path)
		}
		delete(gone, f.Path)
	}
	u.ChangedFiles = append(u.ChangedFiles, slices.Sorted(maps.Keys(gone))...)
	return u
}
