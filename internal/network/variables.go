package network

import (
	"slices"
	"strconv"
	"strings"

	"supervisor/internal/jail/plan"
)

// places returns what the names in braces stand for. One that is empty has nothing to name.
func places(p *plan.Plan, a *Authorities) [][2]string {
	pem, java := "", ""
	if len(a.PEM) > 0 {
		pem, java = p.AddFile("authorities.pem", a.PEM), p.AddFile("authorities.jks", a.Java)
	}
	return [][2]string{
		{"{proxy_host}", plan.ProxyHost}, {"{proxy_port}", strconv.Itoa(plan.ProxyPort)}, {"{authorities}", pem}, {"{java_authorities}", java},
	}
}

// variables fills in the lines of network.env. A value that starts with a space is added
// to what its variable has, in env or from an earlier line.
func variables(lines, env []string, places [][2]string) (filled []string) {
	for _, line := range lines {
		if slices.ContainsFunc(places, func(place [2]string) bool { return place[1] == "" && strings.Contains(line, place[0]) }) {
			continue
		}
		for _, place := range places {
			line = strings.ReplaceAll(line, place[0], place[1])
		}
		if name, value, _ := strings.Cut(line, "="); strings.HasPrefix(value, " ") {
			line = name + "=" + value[1:]
			for _, earlier := range slices.Concat(env, filled) {
				if strings.HasPrefix(earlier, name+"=") {
					line = earlier + value
				}
			}
		}
		filled = append(filled, line)
	}
	return filled
}
