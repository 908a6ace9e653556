package container

import (
	"slices"
	"strings"
	"testing"

	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/limits"
)

func TestTheSpecHasThePlansSourcesAndNothingElseOfTheHost(t *testing.T) {
	mounts := []plan.Mount{
		{Kind: plan.Writable, Path: "/w", Source: "/w"}, {Kind: plan.ReadOnly, Path: "/r", Source: "/r"}, {Kind: plan.Folder, Path: "/home/u"},
		{Kind: plan.Cache, Path: "/home/u/.npm", Source: "/npm", Store: "/store/a"}, {Kind: plan.Cache, Path: "/go", Source: plan.InImage, Store: "/store/b"},
		{Kind: plan.CacheLink, Path: "/home/u/.cache/x", Source: "name"},
	}
	start := wire.Start{As: plan.Identity{UID: 7, GID: 8}, Sources: plan.Sources(mounts)}
	spec := blueprint{Start: start, role: role{name: wire.InitName}, folder: "/door"}.spec()
	var bound []string
	for _, m := range spec.Mounts {
		if m.Type != "bind" {
			continue
		}
		if !strings.HasPrefix(m.Destination, wire.Stage+"/") {
			t.Errorf("%s is not on the stage", m.Destination)
		}
		if slices.Contains(m.Options, "rro") || slices.Contains(m.Options, "ro") {
			m.Source += " ro"
		}
		bound = append(bound, m.Source)
	}
	if want := []string{"/door/program ro", "/door/door", "/w", "/r ro", "/npm ro", "/store/a", "/store/b"}; !slices.Equal(bound, want) {
		t.Errorf("got %q, want %q", bound, want)
	}
	if user := spec.Process.User; user.UID != 7 || user.GID != 8 || !spec.Process.NoNewPrivileges || len(spec.Linux.Namespaces) != 5 {
		t.Errorf("%+v", spec.Process)
	}
}

func TestEveryCapabilityHasAName(t *testing.T) {
	for _, capability := range slices.Concat(floor.SetupCapabilities, floor.LenderCapabilities) {
		if capabilityNames[capability] == "" {
			t.Error(capability)
		}
	}
}

func TestResourcesFollowTheLimits(t *testing.T) {
	if r := resources(nil); r.Memory != nil || r.Pids != nil || r.CPU != nil || r.Devices[0].Allow {
		t.Errorf("%+v", r)
	}
	r := resources(limits.Limits{{Kind: limits.Memory, Value: 1 << 30}, {Kind: limits.Processes, Value: 100}, {Kind: limits.CPUs, Value: 1500}})
	if *r.Memory.Limit <= 1<<30 || *r.Memory.Swap != *r.Memory.Limit || *r.Pids.Limit <= 100 || *r.CPU.Quota != 150_000 || *r.CPU.Period != 100_000 {
		t.Errorf("%+v %+v %+v", r.Memory, r.Pids, r.CPU)
	}
}
