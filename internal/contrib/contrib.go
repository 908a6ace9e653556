// Package contrib turns what enabled plugins declare into what "serve" offers. It is pure.
package contrib

import (
	"fmt"
	"strings"

	"supervisor/internal/contrib/walls"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/plugin"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/policy"
	"supervisor/internal/skills"
	"supervisor/internal/text"
	"supervisor/internal/tools"
)

// Set is all that the plugins add to a server.
type Set struct {
	Tools     tools.Additions
	Skills    []skills.Inline
	Prompts   []mcpproxy.Prompt
	Resources []mcpproxy.Resource
	Servers   []policy.Server
	// Warnings say what is left out, and why.
	Warnings []string
}

// Gather takes the contributions that a policy leaves. offers reports whether its tool filters leave a tool.
func Gather(plugins []plugin.Enabled, pol *policy.Policy, offers func(tool string) bool) *Set {
	s := new(Set)
	s.Servers, s.Warnings = walls.Servers(plugins, pol)
	for _, p := range plugins {
		m := p.Manifest
		if m.Instructions != "" {
			s.Tools.Instructions = append(s.Tools.Instructions, "From "+m.Origin()+", which the user has enabled:\n"+text.Prose(m.Instructions))
		}
		for _, alias := range m.Tools {
			s.Tools.Aliases = append(s.Tools.Aliases, tools.Alias{Name: m.Exposed(alias.ID), Target: alias.Target, Description: text.Prose(alias.Description)})
		}
		for _, skill := range m.Skills {
			s.addSkill(m, skill, offers)
		}
		for _, c := range m.Commands {
			s.Prompts = append(s.Prompts, mcpproxy.Prompt{
				Name: m.Exposed(c.ID), Title: text.Safe(c.Title), Description: text.Prose(c.Description), Text: text.Prose(c.Prompt), Origin: m.Origin(),
			})
		}
		if len(m.UI) > 0 {
			s.Resources = append(s.Resources, mcpproxy.Resource{
				URI: "plugin://" + m.ID + "/ui", Name: text.Safe(m.Name), MIMEType: "text/plain", Text: panel(m), Origin: m.Origin(),
			})
		}
	}
	return s
}

// addSkill leaves out a skill that could not be followed. A skill is text, and allows nothing by itself.
func (s *Set) addSkill(m *manifest.Manifest, skill manifest.Profile, offers func(string) bool) {
	var names []string
	for _, tool := range skill.Tools {
		builtIn := m.BuiltIn(tool)
		if builtIn != tool {
			tool = m.Exposed(tool)
		}
		if names = append(names, tool); !offers(builtIn) || !offers(tool) {
			s.Warnings = append(s.Warnings, fmt.Sprintf("the skill %s is left out, since its tool %s is switched off", m.Exposed(skill.ID), tool))
			return
		}
	}
	body := text.Prose(skill.Instructions)
	if len(names) > 0 {
		body += "\n\nThe tools for this skill: " + strings.Join(names, ", ") + "."
	}
	description := skill.Name
	if skill.Description != "" {
		description += ". " + skill.Description
	}
	s.Skills = append(s.Skills, skills.Inline{Name: m.Exposed(skill.ID), Description: description, Text: body})
}

// panel lays out a plugin's static ui. MCP has no widgets, and plain text can be no markup.
func panel(m *manifest.Manifest) string {
	lines := []string{m.Name + " " + m.Version}
	for _, w := range m.UI {
		if lines = append(lines, ""); w.Title != "" {
			lines = append(lines, w.Title)
		}
		switch w.Kind {
		case manifest.TextWidget:
			lines = append(lines, w.Text)
		case manifest.BadgeWidget:
			lines = append(lines, "["+w.Text+"]")
		case manifest.KeyValueWidget:
			for _, item := range w.Items {
				lines = append(lines, item.Key+": "+item.Value)
			}
		case manifest.CommandWidget:
			lines = append(lines, "Use the prompt "+m.Exposed(w.Command)+".")
		case manifest.AgentWidget:
			lines = append(lines, "Start the server with --agent "+m.Exposed(w.Agent)+".")
		}
	}
	return text.Prose(strings.Join(lines, "\n")) + "\n"
}
