package doctor

import (
	"fmt"
	"os"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/limits"
	"supervisor/internal/policy"
	"supervisor/internal/secrets/service"
	"supervisor/internal/secrets/source"
	"supervisor/internal/setup"
)

// checkServices checks what no wall depends on.
func checkServices(setting *cli.Setting, pol *policy.Policy, start cli.Start) []Check {
	keyring := make(chan Check, 1)
	go func() { keyring <- checkKeyring() }()
	return []Check{checkContainerd(setting, start.Image), checkLimits(limits.ThisHost(setting.Workspace.Identity.UID), pol.Limits), <-keyring}
}

func checkContainerd(setting *cli.Setting, image string) Check {
	address, version, err := cli.CheckContainerd(setting.Workspace)
	if err != nil {
		return finding("containerd", Note, err)
	}
	c := Check{Name: "containerd", Status: OK, Detail: fmt.Sprintf("version %s answers at %s", version, address)}
	if image == "" {
		c.Detail += "; --image REF proves the walls there"
	}
	return c
}

func checkLimits(host limits.Host, set limits.Limits) Check {
	if err := host.Check(set); err != nil {
		return Check{Name: "limits", Status: Fail, Detail: "no jail starts with these limits", Remedy: err.Error()}
	}
	var parts []string
	for _, kind := range limits.Kinds {
		limit := set.Get(limits.Jail, kind)
		value := "not set"
		if limit.IsSet() {
			value = kind.Format(limit.Value)
		}
		parts = append(parts, fmt.Sprintf("%s %s (%s)", kind, value, host.Mechanism(limit)))
	}
	c := Check{Name: "limits", Status: OK, Detail: "cgroup v2 is delegated: " + strings.Join(parts, ", ")}
	if len(host.Controllers) == 0 {
		c.Status, c.Detail, c.Remedy = Note, "no cgroup v2, so rlimits and a watch: "+strings.Join(parts, ", "), "for exact limits, "+limits.DelegationRemedy
	}
	return c
}

// checkKeyring shows no prompt and reads no value.
func checkKeyring() Check {
	bus, err := source.FindBus(os.Environ())
	if err != nil {
		return finding("keyring", Note, err)
	}
	keyring, err := service.Open(bus, nil)
	if err != nil {
		return finding("keyring", Note, err)
	}
	defer keyring.Close()
	own, err := keyring.List(policy.FromKeyring)
	if err != nil {
		return finding("keyring", Note, err)
	}
	return Check{Name: "keyring", Status: OK, Detail: fmt.Sprintf("the Secret Service answers at %s; entries of the supervisor's: %d", bus, len(own))}
}

func checkAgents(setting *cli.Setting, program string, checkFlags func([]string) error) (checks []Check) {
	agents, conflicts := setup.Check(setting.Host, program, setting.Workspace.Dir(), checkFlags)
	for _, conflict := range conflicts {
		checks = append(checks, Check{Name: "setup", Status: Fail, Detail: conflict.Detail, Remedy: conflict.Remedy})
	}
	if len(agents) > 0 && len(conflicts) == 0 {
		return []Check{{Name: "setup", Status: OK, Detail: "it is in place, and no file of this project undoes it, for " + strings.Join(agents, ", ")}}
	}
	return checks
}
