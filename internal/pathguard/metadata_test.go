package pathguard

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// cp -a and tar set a folder's mode through its access list.
func TestAnAccessListOutlastsALentWriteBit(t *testing.T) {
	const mode750 = "\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x04\x00\x05\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	top := newBusyTop(t, 0)
	top.must(os.Mkdir(top.at("d"), 0o555))
	top.guard.modes.Lock() // as despiteMode does
	top.must(os.Chmod(top.at("d"), 0o755))
	done := make(chan error, 1)
	go func() {
		done <- top.guard.SetAttribute(nil, Name{Dir: unix.AT_FDCWD, Untrusted: top.at("d")}, 0, "system.posix_acl_access", []byte(mode750), 0)
	}()
	stacks := make([]byte, 1<<20)
	for len(done) == 0 && !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("[sync.RWMutex.RLock")) {
		runtime.Gosched()
	}
	top.must(os.Chmod(top.at("d"), 0o555))
	top.guard.modes.Unlock()

	err := <-done
	if errors.Is(err, unix.EOPNOTSUPP) {
		t.Skip("this file system has no access lists")
	}
	var st unix.Stat_t
	if top.must(errors.Join(err, unix.Stat(top.at("d"), &st))); st.Mode&0o777 != 0o750 {
		t.Errorf("the mode is %o", st.Mode&0o777)
	}
}
