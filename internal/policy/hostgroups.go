package policy

import (
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/hostrule"
	"supervisor/internal/text"
	"supervisor/policies"
)

const hostGroupsFile = "groups/hosts.toml"

// hostGroups reads the table of groups. A test checks the file, and only a start that names a group pays for it.
func hostGroups() *node {
	data, _ := policies.Files.ReadFile(hostGroupsFile)
	root, _ := buildTree(data)
	return root.child("host_groups")
}

// groupHosts returns the hosts of a group and of the groups in it.
func groupHosts(groups *node, name string) (hosts []string, err error) {
	group := groups.child(name)
	if group == nil {
		var known []string
		for _, group := range groups.children {
			known = append(known, "@"+group.key)
		}
		slices.Sort(known)
		return nil, fmt.Errorf("no group has this name%s; the groups are %s", text.Suggest("@"+name, known), strings.Join(known, ", "))
	}
	for _, member := range group.children {
		found := []string{member.text}
		if inner, ok := strings.CutPrefix(member.text, "@"); ok {
			if found, err = groupHosts(groups, inner); err != nil {
				return nil, err
			}
		}
		hosts = append(hosts, found...)
	}
	return hosts, nil
}

// hostRules returns the rules that one entry stands for.
func hostRules(entry Entry, parse func(text, origin string) (hostrule.Rule, error)) (rules []hostrule.Rule, err error) {
	hosts := []string{entry.Value}
	if name, ok := strings.CutPrefix(entry.Value, "@"); ok {
		if hosts, err = groupHosts(hostGroups(), name); err != nil {
			return nil, err
		}
		entry.Origin += " (" + entry.Value + ")"
	}
	for _, host := range hosts {
		rule, err := parse(host, entry.Origin)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}
