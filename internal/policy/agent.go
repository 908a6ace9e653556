package policy

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"supervisor/internal/text"
	"supervisor/policies"
)

const (
	agentsFolder = "agents"
	subagent     = "subagent"

	askAgent   = "ask"
	smartAgent = "smart-approve"
	// oldAskAgent is what Vibe 2 calls askAgent.
	oldAskAgent = "default"
)

// agent adds the layer of the agent in force.
func (l *loader) agent() error {
	chosen, personsChoice := l.settings.last(keyDefaultAgent, ""), l.personsAgent
	if l.from.Agent != "" {
		chosen, personsChoice, l.projectsAgent = Entry{Value: l.from.Agent, Origin: "--agent"}, l.from.Agent, false
	} else if l.from.SmartApprove && chosen.Preset { // else the default agent would let edits skip the model
		chosen = Entry{Value: "smart-approve", Origin: "--smart-approve"}
	}
	if rule := l.agentDisabledBy(chosen.Value); rule != "" && chosen.Preset {
		chosen = Entry{Value: askAgent, Origin: rule}
	} else if rule != "" {
		return fmt.Errorf("%s: the agent %q is switched off by %s; choose another with --agent, or change that list", chosen.Origin, chosen.Value, rule)
	}
	folders := l.agentFolders()
	file, data, err := l.findAgent(folders, chosen.Value)
	if err != nil {
		return err
	}
	if file == nil || file.standing < personal || chosen.Value != personsChoice {
		if err := l.keepWalls(folders, personsChoice, file); err != nil {
			return err
		}
	}
	if file == nil && chosen.Value == oldAskAgent {
		chosen.Value = askAgent
	}
	l.policy.Calls.Agent = chosen
	if file == nil {
		return l.builtInAgent(chosen, folders)
	}
	if l.projectsAgent {
		// The person wrote what the agent opens, but did not choose to open it here.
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

// agentDisabledBy returns the origin of the filter that rules an agent out, or nothing.
func (l *loader) agentDisabledBy(name string) string {
	if enabled := l.settings.list(keyEnabledAgents, ""); len(enabled) > 0 {
		if matching(enabled, name) == nil {
			return enabled[0].Origin
		}
	} else if rule := matching(l.settings.list(keyDisabledAgents, ""), name); rule != nil {
		return rule.Origin
	}
	return ""
}

// agentFolders returns the folders to search, in order, and keeps the jail from adding an agent to any.
func (l *loader) agentFolders() []source {
	folders := slices.Clone(l.agentPaths)
	for _, folder := range folders {
		l.protect(folder.path)
	}
	homes := l.homes()
	for i, folder := range slices.Backward(append(homes, l.projects()...)) {
		folder.path += "/" + agentsFolder
		if folders = append(folders, folder); i < len(homes) {
			l.protect(folder.path)
		}
	}
	return folders
}

func isAgentName(name string) bool {
	const longest = 200
	return name != "" && len(name) <= longest && name[0] != '.' && !strings.ContainsAny(name, "/\x00")
}

// findAgent returns the first file of an agent, or nil.
func (l *loader) findAgent(folders []source, name string) (*source, []byte, error) {
	if !isAgentName(name) {
		return nil, nil, nil
	}
	for _, file := range folders {
		file.path, file.isAgent = filepath.Join(file.path, name+".toml"), true
		switch data, found, err := l.look(&file); {
		case err != nil:
			return nil, nil, err
		case found && file.standing == untrusted:
			// Even an empty file would loosen, by taking the place of another agent.
			l.warn(`%s is ignored: it lies in the workspace; move it outside, or run "supervisor trust"`, file.path)
		case found:
			return &file, data, nil
		}
	}
	return nil, nil, nil
}

// keepWalls applies the walls that the person's own agent tightens, if a project has put another in its place.
func (l *loader) keepWalls(folders []source, name string, inForce *source) error {
	if !l.projectsAgent && inForce == nil {
		return nil
	}
	folders = slices.DeleteFunc(slices.Clone(folders), func(folder source) bool { return folder.standing < personal })
	file, data, err := l.findAgent(folders, name)
	if file == nil || (inForce != nil && file.path == inForce.path) {
		return err
	}
	parsed, err := l.parse(*file, data)
	if err != nil {
		return err
	}
	l.protect(file.path)
	tightening, _ := l.split(untrusted, parsed.clauses)
	file.standing = untrusted
	return l.add(*file, slices.DeleteFunc(tightening, func(c clause) bool { return c.key.permits }))
}

func (l *loader) builtInAgent(chosen Entry, folders []source) error {
	preset := agentsFolder + "/" + chosen.Value
	if _, err := fs.Stat(policies.Files, preset+".toml"); err == nil {
		return l.preset(preset)
	}
	known := l.agentNames(folders)
	return fmt.Errorf("%s: no agent is named %q%s; the agents are %s",
		chosen.Origin, chosen.Value, text.Suggest(chosen.Value, known), strings.Join(known, ", "))
}

// agentNames lists the agents that can be chosen.
func (l *loader) agentNames(folders []source) []string {
	entries, _ := policies.Files.ReadDir(agentsFolder) // it is embedded
	for _, folder := range folders {
		more, _ := os.ReadDir(folder.path) // most are absent
		entries = append(entries, more...)
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".toml"); ok && isAgentName(name) && l.agentDisabledBy(name) == "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
