//go:build software

package release_test

import (
	"os"
	"testing"

	"supervisor/test/harness"
)

// newBuilder has a copy of install-tools, and stand-ins for what it would install or start. Its apt has one local
// source, and no lists yet.
func newBuilder(t *testing.T) *harness.Machine {
	t.Helper()
	script, err := os.ReadFile(checkout + "/scripts/install-tools")
	if err != nil {
		t.Fatal(err)
	}
	m := harness.New(t, harness.Setup{})
	m.Env = append(m.Env, "PATH="+m.Work+"/fakes:/usr/bin:/bin", "APT_CONFIG="+m.Work+"/apt/config")
	m.Must(`
		mkdir -p scripts fakes apt/{lists/partial,apt.conf.d,preferences.d,sources.list.d} source
		printf %s "$TEXT" > scripts/install-tools
		for name in go sudo sleep mandoc zsh fish; do ln -s /usr/bin/true fakes/$name; done
		printf 'Dir::Etc "%s";\nDir::State "%s";\nDir::Cache "%s";\n' $PWD/apt{,,} > apt/config
		echo "deb [trusted=yes] copy:$PWD/source ./" > apt/sources.list`, "TEXT="+string(script))
	return m
}

func TestTheSchemaIsFetchedWithoutTheMachinesPackageLists(t *testing.T) {
	newBuilder(t).Must(`
		schemas=package/usr/lib/python3/dist-packages/cloudinit/config/schemas
		mkdir -p -m 755 package/DEBIAN $schemas; touch $schemas/schema.json
		printf 'Package: cloud-init\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' > package/DEBIAN/control
		dpkg-deb -b package source/a.deb
		{ cat package/DEBIAN/control; echo Filename: a.deb; stat -c 'Size: %s' source/a.deb; echo SHA256: $(sha256sum < source/a.deb | cut -c-64); } > source/Packages
		sh scripts/install-tools release
		[ -e .tools/software/cloud_init/schema.json ]`)
}

func TestInstallingOutlastsABusyAptAndThenGivesUp(t *testing.T) {
	m := newBuilder(t)
	m.Must(`
		rm fakes/{sudo,mandoc}; ln -s $(type -P dirname id) fakes; mkdir -p .tools/software/cloud_init
		printf '#!/bin/sh\necho "$*" >> calls; ! read -r word < busy || { echo -n "$STILL" > busy; exit 100; }\n' > fakes/sudo; chmod +x fakes/sudo
		echo yes > busy; PATH=$PWD/fakes /bin/sh scripts/install-tools release; grep -q 'install .*mandoc' calls
		echo yes > busy; if STILL=$'yes\n' PATH=$PWD/fakes /bin/sh scripts/install-tools release; then exit 1; fi`)
}
