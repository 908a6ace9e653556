package policy

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"supervisor/internal/text"
	"supervisor/policies"
)

const (
	agentsFolder = "agents"
	subagent     = "subagent"

	askAgent   = "ask"
	editsAgent = "accept-edits"
	smartAgent = "smart-approve"
	// oldAskAgent is what Vibe 2 calls askAgent.
	oldAskAgent = "default"
)

// agent adds the layer of the agent in force.
//
// Invariant: whichever key of a project's changes the choice, the agent opens no wall without
// approval, and the walls of the person's own choice hold. Checked by TestAProjectsChoiceOfAgentMovesNoWall.
func (l *loader) agent() error {
	chosen, err := l.settings.chooseAgent(l.from)
	if err != nil {
		return err
	}
	persons, _ := l.personsSettings.chooseAgent(l.from) // only the choice in force has to be valid
	if chosen.Value != persons.Value && l.findProfile(persons.Value) != nil {
		l.warn("%s: the agent stays %s, a plugin's, which you chose; pass --agent for another", chosen.Origin, persons.Value)
		chosen = persons
	}
	byProject := chosen.Value != persons.Value
	folders := l.agentFolders()
	file, data, err := l.findAgent(folders, chosen.Value)
	// A plugin's agent is askAgent, as the user has it, with things taken away.
	if l.policy.Profile = l.findProfile(chosen.Value); err == nil && l.policy.Profile != nil {
		if file != nil {
			return fmt.Errorf("%s: both %s and %s have the agent %q; rename that file", chosen.Origin, file.path, l.policy.Profile.Origin, chosen.Value)
		}
		if file, data, err = l.findAgent(folders, askAgent); !byProject {
			persons.Value = askAgent
		}
	}
	if err == nil && (byProject || (file != nil && file.standing < personal)) {
		err = l.keepWalls(folders, persons.Value, file)
	}
	if err != nil {
		return err
	}
	if file == nil && l.policy.Profile != nil {
		l.policy.Calls.Agent = chosen
		return nil
	} else if file == nil {
		return l.builtInAgent(chosen, folders, byProject)
	}
	if l.policy.Calls.Agent = chosen; byProject {
		file.standing = min(file.standing, project)
	}
	l.protect(file.path)
	if err := l.file(*file, file.path, data); err != nil {
		return err
	}
	if kind := l.settings.is(keyAgentType, "", subagent); kind.Origin != "" {
		return fmt.Errorf("%s: %q is a subagent (%s), which only another agent can start; choose another with --agent", chosen.Origin, chosen.Value, kind.Origin)
	}
	return nil
}

// chooseAgent returns the name that the flags and keys come to, with an error too.
func (s settings) chooseAgent(from Sources) (Entry, error) {
	chosen := s.last(keyDefaultAgent, "")
	if from.Agent != "" {
		chosen = Entry{Value: from.Agent, Origin: "--agent"}
	} else if from.SmartApprove && chosen.Value == editsAgent { // else edits would skip the model
		chosen = Entry{Value: smartAgent, Origin: "--smart-approve"}
	}
	switch rule := s.agentDisabledBy(chosen.Value); {
	case rule == "":
		return chosen, nil
	case chosen.Preset:
		return Entry{Value: askAgent, Origin: rule}, nil
	default:
		return chosen, fmt.Errorf("%s: the agent %q is switched off by %s; choose another with --agent, or change that list", chosen.Origin, chosen.Value, rule)
	}
}

// agentDisabledBy returns the origin of the filter that rules an agent out, or nothing.
func (s settings) agentDisabledBy(name string) string {
	if enabled := s.list(keyEnabledAgents, ""); len(enabled) > 0 {
		if matching(enabled, name) == nil {
			return enabled[0].Origin
		}
	} else if rule := matching(s.list(keyDisabledAgents, ""), name); rule != nil {
		return rule.Origin
	}
	return ""
}

// keepWalls applies the walls that the person's own agent tightens, if a project has put another in its place.
func (l *loader) keepWalls(folders []source, name string, inForce *source) error {
	folders = slices.DeleteFunc(slices.Clone(folders), func(folder source) bool { return folder.standing < personal })
	file, data, err := l.findAgent(folders, name)
	if file == nil || (inForce != nil && file.path == inForce.path) {
		return err
	}
	parsed, err := l.parse(*file, data)
	if err != nil {
		return err
	}
	return l.tighten(*file, slices.DeleteFunc(parsed.clauses, func(c clause) bool { return c.key.permits }))
}

// tighten adds only what takes access away.
func (l *loader) tighten(file source, clauses []clause) error {
	l.protect(file.path)
	file.standing = untrusted
	tightening, _ := l.split(untrusted, clauses)
	return l.add(file, tightening)
}

func (l *loader) builtInAgent(chosen Entry, folders []source, byProject bool) error {
	path := func() string { return agentsFolder + "/" + chosen.Value + ".toml" }
	if _, err := fs.Stat(policies.Files, path()); err != nil {
		if err := l.excuseMissing(chosen, folders); err != nil {
			return err
		}
		chosen.Value = askAgent
	}
	l.policy.Calls.Agent = chosen
	data, err := policies.Files.ReadFile(path())
	if err != nil {
		return err
	}
	file := source{path: "policies/" + path(), standing: shipped, isAgent: true}
	parsed, err := l.parse(file, data)
	if err != nil {
		return err
	}
	if byProject { // the plan agent opens a folder that all projects share
		parsed.clauses, _ = l.split(project, parsed.clauses)
	}
	return l.add(file, parsed.clauses)
}

// excuseMissing returns an error unless askAgent may stand in for an agent that was not found.
func (l *loader) excuseMissing(chosen Entry, folders []source) error {
	if chosen.Value == oldAskAgent {
		return nil
	}
	known := l.agentNames(folders)
	switch {
	case l.agentAwaitsApproval: // an error would stop "supervisor trust" too
		l.warn("%s: the agent is %s, since no approved file has the agent %q", chosen.Origin, askAgent, chosen.Value)
	case chosen.Origin == l.vibesAgentOrigin && text.Slip(chosen.Value, known) == "": // Vibe has agents that we lack
		l.warn("%s: the agent is %s, since the supervisor has none named %q; to choose one, set default_agent in its own config",
			chosen.Origin, askAgent, chosen.Value)
	default:
		return fmt.Errorf("%s: no agent is named %q%s; the agents are %s",
			chosen.Origin, chosen.Value, text.Suggest(chosen.Value, known), strings.Join(known, ", "))
	}
	return nil
}
