package manage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/plugin/manifest"
	"supervisor/internal/text"
)

// A page is lines for a terminal.
//
// Invariant: each has passed text.Safe, and none starts with the author's text, which so cannot
// pass for ours. Checked by TestPluginTextCannotControlTheTerminal.
type page []string

func (p *page) add(format string, args ...any) {
	*p = append(*p, text.Safe(fmt.Sprintf(format, args...)))
}

// quote shows the whole of a text, each line behind a bar.
func (p *page) quote(s string) {
	for line := range strings.Lines(s) {
		p.add("    | %s", strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "\t", "    "))
	}
}

func (p *page) heading(title string, entries int) {
	if entries > 0 {
		*p = append(*p, "", title)
	}
}

func join[T ~string](words []T) string {
	var all []string
	for _, word := range words {
		all = append(all, string(word))
	}
	return cmp.Or(strings.Join(all, ", "), "none")
}

// Lines returns the review for a person. The author's free text comes first, so that it cannot push the rest off the screen.
func (r *Report) Lines() []string {
	var p page
	p.add("Plugin %s %s: %s", r.ID, r.Version, r.Manifest.Name)
	p.quote(r.Manifest.Description)
	p.contributions(r.Manifest)
	p.heading("Files", len(r.Files))
	for _, f := range r.Files {
		p.add("  %8d %s %s", f.Size, map[bool]string{true: "x", false: "-"}[f.Executable], f.Path)
	}
	p.servers(r.Manifest)
	p.heading("Variables", len(r.Variables))
	for _, s := range r.Variables {
		p.add("  %s", s)
	}
	p.heading("Permissions", 1)
	for _, meaning := range r.Permissions {
		p.add("  %-17s%s", meaning.Permission, meaning.Words)
	}
	if len(r.Permissions) == 0 {
		p.add("  none")
	}
	p.origin(r)
	p.warnings(r)
	return p
}

func (p *page) contributions(m *manifest.Manifest) {
	p.heading("Instructions for every task", len(m.Instructions))
	p.quote(m.Instructions)
	p.heading("Commands", len(m.Commands))
	for _, c := range m.Commands {
		p.add("  %s: %s", m.Exposed(c.ID), c.Title)
		p.quote(c.Description)
		p.quote(c.Prompt)
	}
	p.heading("Aliases", len(m.Tools))
	for _, a := range m.Tools {
		p.add("  %s is %s", m.Exposed(a.ID), a.Target)
		p.quote(a.Description)
	}
	p.profiles("Skills", m, m.Skills)
	p.profiles("Agents", m, m.Agents)
	p.heading("Static text", len(m.UI))
	for _, w := range m.UI {
		p.add("  %s (%s)", m.Exposed(w.ID), strings.TrimSpace(string(w.Kind)+" "+w.Command+w.Agent))
		p.quote(w.Title)
		p.quote(w.Text)
		for _, item := range w.Items {
			p.quote(item.Key + ": " + item.Value)
		}
	}
}

func (p *page) profiles(title string, m *manifest.Manifest, all []manifest.Profile) {
	p.heading(title, len(all))
	for _, one := range all {
		p.add("  %s (tools: %s; permissions: %s): %s", m.Exposed(one.ID), join(one.Tools), join(one.Permissions), one.Name)
		p.quote(one.Description)
		p.quote(one.Instructions)
	}
}

func (p *page) servers(m *manifest.Manifest) {
	p.heading("MCP servers", len(m.MCP))
	for _, s := range m.MCP {
		var words, names []string
		for _, word := range append([]string{s.Command}, s.Args...) {
			words = append(words, text.ShellWord(word))
		}
		for _, v := range s.Environment {
			names = append(names, v.Name)
		}
		p.add("  %s", m.Exposed(s.ID))
		p.quote(s.Description)
		p.add("    runs       %s", strings.Join(words, " "))
		p.add("    in         the copy, whose files may change what that runs, as an .npmrc does for npx")
		p.add("    hosts      %s", join(s.Hosts))
		p.add("    variables  %s", join(names))
	}
}

func (p *page) origin(r *Report) {
	p.heading("Origin", 1)
	p.add("  project    %s", r.Project)
	p.add("  source     %s", r.Source)
	if r.Revision != "" {
		p.add("  commit     %s", r.Revision)
	}
	p.add("  content    %s", r.Digest)
	p.add("  copy       %s", r.Folder)
	if who := r.Manifest.Publisher; who != nil {
		p.add("  publisher  %q, by its own account", cmp.Or(who.Name, who.ID, who.URL))
	}
	switch {
	case r.Signer == "":
		p.add("  signature  none")
	case r.PublisherApproved:
		p.add("  signature  valid, by the key %s, which is approved for this project", r.Signer)
	default:
		p.add("  signature  valid, by the key %s, which is NOT yet approved for this project", r.Signer)
	}
	if u := r.Update; u != nil {
		p.heading("Since the review of "+u.From.Version, 1)
		p.add("  changed files    %s", join(u.ChangedFiles))
		p.add("  new permissions  %s", join(u.NewPermissions))
		p.add("  new hosts        %s", join(u.NewHosts))
	}
}

func (p *page) warnings(r *Report) {
	var warnings page
	if len(r.LocalHosts) > 0 {
		warnings.add("WARNING: it reaches this machine or its private network: %s", join(r.LocalHosts))
	}
	if u := r.Update; u != nil && u.From.Source != r.Source && (!u.From.IsOwn || !r.IsOwn) {
		warnings.add("WARNING: it replaces a plugin from another source, %s, and takes over its data", u.From.Source)
	}
	if r.Update != nil && slices.ContainsFunc(r.Variables, func(s Setting) bool { return s.Value != nil }) {
		warnings.add("WARNING: it gets the values that you gave the earlier version; see Variables above")
	}
	if warnings != nil {
		*p = append(append(*p, ""), warnings...)
	}
}
