package floor

import (
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
)

func TestJailRulesUseWhatEachKernelHas(t *testing.T) {
	areas := []pathguard.Area{{Path: "/usr", Zone: pathguard.System}, {Path: "/usr/app", Zone: pathguard.Root}, {Path: "/shut"}}
	for abi, want := range map[int][3]bool{2: {}, 3: {true}, 6: {true, true}, 9: {true, true, true}} {
		r := JailRules(areas, abi)
		got := [3]bool{r.handled&unix.LANDLOCK_ACCESS_FS_TRUNCATE != 0, r.scoped != 0, r.handled&unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX != 0}
		if got != want {
			t.Errorf("version %d handles %v, want %v", abi, got, want)
		}
		if !r.grants("/usr/app/x", writeRights) || r.grants("/usr/x", unix.LANDLOCK_ACCESS_FS_WRITE_FILE) ||
			r.grants("/shut/x", unix.LANDLOCK_ACCESS_FS_READ_FILE) || r.grants("/usr/app/x", unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX) {
			t.Errorf("version %d: %+v", abi, r.rules)
		}
	}
}
