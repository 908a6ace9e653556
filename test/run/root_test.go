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
