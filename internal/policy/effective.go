package policy

import (
	"slices"
	"strings"
)

const withheld = "(not shown)"

// Effective returns every key that has a value, the walls' first, as it may be shown: with
// each name written into its key, and without any value that may be a secret.
func (p *Policy) Effective() []Setting {
	var all []Setting
	for i := range schema {
		if list := *schema[i].list(p); len(list) > 0 {
			all = append(all, Setting{Key: schema[i].name, Origin: list[len(list)-1].Origin, Values: list})
		}
	}
	all = append(all, p.Settings...)
	for i, s := range all {
		values := slices.Clone(s.Values)
		for j, entry := range values {
			if !entry.Preset {
				values[j].Value = shown(s.Key, entry.Value)
			}
			if j > 0 && s.Key == sourcesPrefix+string(FromCommand) {
				values[j].Value = withheld
			}
		}
		all[i] = Setting{Key: spell(s.Key, s.Name), Origin: s.Origin, Values: values}
	}
	for i := range p.Servers {
		all = append(all, p.Servers[i].settings(func(string) string { return withheld })...)
	}
	return all
}

func shown(key, value string) string {
	switch key {
	case "env.set", "env.unattended", "env.moved_home", "secret_files.values", keyProxyEnv:
		name, _, _ := strings.Cut(value, "=")
		return name + "=" + withheld
	case keyHeaders:
		name, _, _ := strings.Cut(value, ":")
		return name + ": " + withheld
	case keyKeyVariable:
		// People paste the key itself here.
		if value != strings.ToUpper(value) || (value != "" && !isVariableName(value)) {
			return withheld
		}
	case keyProxy:
		return shownProxy(value)
	case keyAPIBase:
		if at := strings.LastIndexByte(value, '@'); at >= 0 {
			value = withheld + value[at:]
		}
		if address, _, ok := strings.Cut(value, "?"); ok {
			return address + "?" + withheld
		}
	}
	return value
}
