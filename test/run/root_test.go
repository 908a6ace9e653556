package run_test

import (
	"testing"

	"supervisor/test/harness"
)

func TestAFolderKeepsItsModeWhileRootsJailsComeAndGo(t *testing.T) {
	t.Parallel()
	for _, setup := range []harness.Setup{{Root: true}, {Root: true, Backend: harness.Seccomp}} {
		harness.New(t, setup).Must(prelude + `mkdir -m 555 d
			fill='for k in 1 2 3; do (j=0; while :; do echo > d/$1$k-$((j++ % 50)); rm -f d/$1$k-0; mkdir d/$1$k; rmdir d/$1$k; done) 2> /dev/null & done
				until [ -e d/${1}1-1 ]; do sleep 0.01; done; sleep 0.05'
			for _ in $(seq 15); do
				for name in a b; do supervisor run -- bash -c "$fill" - $name & done; wait
				is "$(stat -c %a d)" 555
			done
			[ -n "$(ls d)" ]`)
	}
}

func TestFakerootPretendsToChangeOwners(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	harness.Want(t, m.Must(`supervisor run -- fakeroot sh -ec 'touch a; chown 7:8 a; stat -c owner=%u:%g a'`), "owner=7:8")
}

// As under "sudo -E", or "su" without a login. In a user namespace root has no rights over another user's folder.
func TestRootStartsWithAnotherUsersToolchains(t *testing.T) {
	t.Parallel()
	harness.New(t, harness.Setup{Root: true}).Must(prelude + `other=$TOP/other; mkdir -p $other/{bin,.cargo/bin,work}
		printf '#!/bin/sh\necho found\n' > $other/bin/tool; chmod +x $other/bin/tool; chown 4321:4321 $other
		run() { PATH=$other/bin:$PATH CARGO_HOME=$other/.cargo supervisor run --backend namespace "$@"; }
		chmod 755 $other; is "$(run -- tool)" found; run --workdir $other/work -- true
		chmod 750 $other; is "$(run -- sh -c 'tool 2> /dev/null; touch $0/bin/new 2> /dev/null; cat notes.txt' $other 2> /dev/null)" plain
		gone $other/bin/new
		for flags in --workdir "--policy read-only --add-dir"; do
			fails run $flags $other/work -- true 2> out; grep -q 'open the folders above it' out
		done`)
}
