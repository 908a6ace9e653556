package policy

import (
	"slices"
	"testing"

	"supervisor/internal/limits"
)

// raisesLimit reports whether a value of a key is above the default preset's.
func raisesLimit(key string, e Entry) bool {
	for limit := range everyLimit {
		i := slices.IndexFunc(parsedDefault.Settings, func(s Setting) bool { return s.Key == key })
		if limit.Key() == key && i >= 0 {
			preset, _ := limit.Kind.Parse(parsedDefault.Settings[i].Values[0].Value)
			value, _ := limit.Kind.Parse(e.Value)
			return value > preset
		}
	}
	return false
}

func TestLimits(t *testing.T) {
	inRoot := func(s *Sources) { s.UserConfigInRoot, s.Trusted = true, false }
	play(t, map[string]scene{
		"the default caps processes alone": {
			check: func(p *Policy) bool {
				return len(p.Limits) == 1 && p.Limits[0].Preset && p.Limits.Get(limits.Jail, limits.Processes).Value == 4096
			},
		},
		"values are shown in one spelling": {
			files: files{userConfig: "[limits]\nmemory = '1.5 gb'\ncpus = 0.5\ntime = 600\nprocesses = 1_000\n[limits.call]\ncpu_time = '1h30m'"},
			want: map[string]string{
				"limits.memory": "1536MiB", "limits.cpus": "0.5", "limits.time": "10m", "limits.processes": "1000", "limits.call.cpu_time": "90m",
			},
			check: func(p *Policy) bool { return p.Limits.Get(limits.Call, limits.CPUTime).Value == 90*60*1000 },
		},
		"the user raises the preset's": {
			files: files{userConfig: "limits.processes = 9000"},
			want:  map[string]string{"limits.processes": "9000"},
		},
		"the user lifts the preset's": {
			files: files{userConfig: "limits.processes = 'unlimited'"},
			check: func(p *Policy) bool { return len(p.Limits) == 0 },
		},
		"a project lowers, and never raises": {
			files: files{
				userConfig:    "[limits]\nmemory = '2G'\ntime = '1h'\nfile_size = '1G'",
				projectConfig: "[limits]\nmemory = '1G'\ntime = '2h'\nfile_size = 'unlimited'\ncpu_time = '5m'",
			},
			flags: approveAll,
			want:  map[string]string{"limits.memory": "1GiB", "limits.time": "1h", "limits.file_size": "1GiB", "limits.cpu_time": "5m"},
		},
		"a project cannot raise the preset's": {
			files: files{projectConfig: "limits.processes = 9000"}, flags: approveAll,
			want: map[string]string{"limits.processes": "4096"}, warnings: []string{"only your own config may raise"},
		},
		"a config that the jail could write only lowers": {
			files: files{userConfig: "limits.processes = 9000\nlimits.memory = '1G'"}, flags: inRoot,
			want: map[string]string{"limits.processes": "4096", "limits.memory": "1GiB"}, warnings: []string{"only your own config may raise"},
		},
		"a size needs its unit":  {files: files{userConfig: "\nlimits.memory = 4096"}, err: `config.toml:2: "4096" in limits.memory: expected a size`},
		"zero is no way to lift": {files: files{userConfig: "limits.time = 0"}, err: `write "unlimited"`},
		"a switch is no amount":  {files: files{userConfig: "limits.time = false"}, err: "limits.time must be a number"},
		"a slip":                 {files: files{userConfig: "limits.call.memroy = '1G'"}, err: "limits.call.memory"},
	})
}
