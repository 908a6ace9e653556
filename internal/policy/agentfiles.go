package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
	"supervisor/policies"
)

// agentFolders returns the folders to search, in order, and keeps the jail from changing an agent in any.
func (l *loader) agentFolders() []source {
	folders := slices.Clone(l.agentPaths)
	for _, folder := range folders {
		l.protectAgents(folder.path)
	}
	homes := l.homes()
	for i, folder := range slices.Backward(append(homes, l.projects()...)) {
		folder.path += "/" + agentsFolder
		if folders = append(folders, folder); i < len(homes) {
			l.protectAgents(folder.path)
		} else { // the walls guard this folder by its name
			l.protectLinkedAgents(folder.path)
		}
	}
	return folders
}

func (l *loader) protectAgents(folder string) {
	l.protect(folder)
	l.protectLinkedAgents(folder)
}

// protectLinkedAgents covers the agents that are not in force too, since a later start may choose one.
func (l *loader) protectLinkedAgents(folder string) {
	_ = sys.EachEntry(unix.AT_FDCWD, folder, func(name string, kind uint8) bool { // most are absent
		if (kind == unix.DT_LNK || kind == unix.DT_UNKNOWN) && strings.HasSuffix(name, ".toml") {
			l.protect(folder + "/" + name)
		}
		return true
	})
}

func isAgentName(name string) bool {
	const longest = 200
	return name != "" && len(name) <= longest && name[0] != '.' && !strings.ContainsAny(name, "/\x00")
}

// findAgent returns the first file of an agent that may take effect, or nil.
// Even an empty file can loosen, by taking the place of another agent.
func (l *loader) findAgent(folders []source, name string) (*source, []byte, error) {
	if !isAgentName(name) {
		return nil, nil, nil
	}
	for _, file := range folders {
		file.path, file.isAgent = filepath.Join(file.path, name+".toml"), true
		data, found, err := l.look(&file)
		if found && file.needsApproval {
			found, err = l.admitAgent(file, name, data)
		}
		switch {
		case err != nil:
			return nil, nil, err
		case found && file.standing == untrusted:
			l.warn(`%s is ignored: it lies in the workspace; move it outside, or run "supervisor trust"`, file.path)
		case found:
			return &file, data, nil
		}
	}
	return nil, nil, nil
}

// admitAgent reports whether a person approved all that an agent's file says. Until then it only tightens.
func (l *loader) admitAgent(file source, name string, data []byte) (bool, error) {
	parsed, err := l.parse(file, data)
	if err != nil {
		return false, err
	}
	if l.isApproved(wideningOf(file.path, parsed.clauses, "agent = "+strconv.Quote(name))) {
		return true, nil
	}
	l.agentAwaitsApproval = true
	l.warn(`%s may only tighten until you approve it, since a jail could have written it; review it with "supervisor trust"`, file.path)
	return false, l.tighten(file, parsed.clauses)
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
		if name, ok := strings.CutSuffix(entry.Name(), ".toml"); ok && isAgentName(name) && l.settings.agentDisabledBy(name) == "" {
			names = append(names, name)
		}
	}
	for _, profile := range l.profiles() {
		names = append(names, profile.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
