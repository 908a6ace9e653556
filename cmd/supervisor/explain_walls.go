package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/hostrule"
	"supervisor/internal/jail/plan"
	"supervisor/internal/network"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/text"
)

// presetsShown is how many of a preset's deny rules stand for the rest. What opens a wall is never cut.
const presetsShown = 3

// wall is one line of the summary. Its name is also its key in JSON.
type wall struct {
	name   string
	values []string
	// shown is how many values a person gets, or 0 for all.
	shown int
}

// explainWalls sums up in a few lines what a jail can write, read and reach.
func explainWalls(e *cli.Explain) error {
	setting, err := e.Find()
	if err != nil {
		return err
	}
	p, err := setting.Plan()
	if err != nil {
		return err
	}
	pol, _ := setting.Policy() // the plan was made from it
	walls := slices.Concat(fileWalls(p, pol), otherWalls(pol))
	if e.AsJSON {
		all := map[string][]string{}
		for _, w := range walls {
			all[w.name] = append([]string{}, w.values...)
		}
		return cli.PrintJSON(all)
	}
	for _, w := range walls {
		if len(w.values) > 0 || w.name == "writable" || w.name == "reachable" {
			fmt.Printf("%-10s %s\n", w.name, text.Safe(w.line(setting.Host.OwnPath("."))))
		}
	}
	return nil
}

func (w wall) line(home string) string {
	var words []string
	for i, value := range w.values {
		if i == w.shown && i > 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), len(w.values)-i)
		}
		if rest, ok := strings.CutPrefix(value, strings.TrimSuffix(home, "/.")+"/"); ok {
			value = "~/" + rest
		}
		words = append(words, value)
	}
	if words == nil {
		return "nothing"
	}
	return strings.Join(words, ", ")
}

func fileWalls(p *plan.Plan, pol *policy.Policy) []wall {
	var writable []string
	for _, area := range p.Rules.Areas {
		if area.Zone == pathguard.Root && !area.Lent && !slices.Contains(writable, area.Path) {
			writable = append(writable, area.Path)
		}
	}
	readable := append([]string{"the system's folders", "toolchains"}, own(slices.Concat(pol.Readable, pol.System)).Values()...)
	if p.ReadOnly {
		readable, writable = append(readable, "the workspace"), nil
	}
	return []wall{
		{name: "writable", values: writable}, {name: "readable", values: readable}, {name: "granted", values: grantedPaths(p)},
		denied("secret", pol.SecretNames), {name: "stand-in", values: pol.StandIns.Values()},
		denied("hidden", pol.Hidden), denied("protected", pol.Protected),
	}
}

func grantedPaths(p *plan.Plan) (granted []string) {
	for _, g := range p.Calls.Grants {
		if g.IsPath() {
			granted = append(granted, g.Target+" for "+g.Tool)
		}
	}
	for _, tool := range p.Rules.Tools {
		for _, opening := range tool.Open {
			granted = append(granted, strings.ReplaceAll(opening.Paths.Text, "\x00", "/")+" for "+tool.Name)
		}
	}
	return granted
}

func own(list policy.List) policy.List {
	return slices.DeleteFunc(slices.Clone(list), func(e policy.Entry) bool { return e.Preset })
}

// denied puts the user's own rules first.
func denied(name string, list policy.List) wall {
	w := wall{name: name, values: own(list).Values()}
	w.shown = len(w.values) + presetsShown
	for _, entry := range list {
		if entry.Preset {
			w.values = append(w.values, entry.Value)
		}
	}
	return w
}

func otherWalls(pol *policy.Policy) []wall {
	rules := network.WithGrants(network.Rules(pol), pol.Calls.Grants)
	var published, given, servers []string
	for _, port := range pol.Network.Publish {
		published = append(published, strconv.Itoa(int(port)))
	}
	for _, secret := range slices.Concat(pol.Secrets, pol.OptionalSecrets()) {
		if len(secret.Hosts) == 0 {
			given = append(given, secret.Name)
		}
		for _, host := range hostNames(secret.Hosts) {
			given = append(given, secret.Name+"@"+host)
		}
	}
	if len(pol.SSHAgent) > 0 {
		given = append(given, "ssh-agent")
	}
	for _, server := range pol.Servers {
		if !server.Disabled {
			servers = append(servers, server.Name)
		}
	}
	return []wall{
		{name: "reachable", values: hostNames(rules.Allow)}, {name: "denied", values: hostNames(rules.Deny)},
		{name: "published", values: published}, {name: "given", values: given}, {name: "servers", values: servers},
	}
}

func hostNames(rules []hostrule.Rule) (names []string) {
	for _, rule := range rules {
		if !slices.Contains(names, rule.String()) {
			names = append(names, rule.String())
		}
	}
	return names
}
