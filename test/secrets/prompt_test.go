package secrets_test

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/godbus/dbus/v5"

	"supervisor/internal/policy"
	"supervisor/internal/secrets/service"
	"supervisor/internal/secrets/source"
	"supervisor/test/harness"
)

const (
	api                             = "org.freedesktop.Secret."
	standInPath     dbus.ObjectPath = "/org/freedesktop/secrets"
	standInsContent                 = "made-up"
)

// A standIn is a whole Secret Service in one object. GNOME's prompt needs a display, and this one's is
// answered at once. It shows no entry while it is locked, which the specification allows.
type standIn struct {
	conn   *dbus.Conn
	isOpen atomic.Bool
}

type wireSecret struct {
	Session           dbus.ObjectPath
	Parameters, Value []byte
	ContentType       string
}

func (*standIn) OpenSession(_ string, input dbus.Variant) (dbus.Variant, dbus.ObjectPath, *dbus.Error) {
	return input, standInPath, nil
}

func (*standIn) ReadAlias(string) (dbus.ObjectPath, *dbus.Error) { return standInPath, nil }

func (s *standIn) SearchItems(map[string]string) (open, locked []dbus.ObjectPath, _ *dbus.Error) {
	if s.isOpen.Load() {
		open = append(open, standInPath)
	}
	return open, nil, nil
}

func (*standIn) Unlock([]dbus.ObjectPath) ([]dbus.ObjectPath, dbus.ObjectPath, *dbus.Error) {
	return nil, standInPath, nil
}

func (s *standIn) Prompt(string) *dbus.Error {
	s.isOpen.Store(true)
	if err := s.conn.Emit(standInPath, api+"Prompt.Completed", false, dbus.MakeVariant("")); err != nil {
		return dbus.MakeFailedError(err)
	}
	return nil
}

func (*standIn) GetSecret(session dbus.ObjectPath) (wireSecret, *dbus.Error) {
	return wireSecret{Session: session, Value: []byte(standInsContent)}, nil
}

func TestOnlyAPersonGetsTheUnlockPrompt(t *testing.T) {
	harness.Need(t, "dbus-daemon")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	folder := t.TempDir()
	bus := source.Bus(folder + "/bus")
	must(os.WriteFile(folder+"/conf", []byte(harness.BusConfig(string(bus))), 0o600))
	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--nofork", "--print-address", "--config-file="+folder+"/conf")
	out, err := daemon.StdoutPipe()
	must(err)
	must(daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() }) // the context has killed it
	_, err = bufio.NewReader(out).ReadString('\n')
	must(err)
	s := &standIn{}
	s.conn, err = dbus.Connect(bus.Address())
	must(err)
	for _, kind := range [...]string{"Service", "Prompt", "Item"} {
		must(s.conn.Export(s, standInPath, api+kind))
	}
	_, err = s.conn.RequestName("org.freedesktop.secrets", 0)
	must(err)

	get := func(announce func()) ([]byte, error) {
		keyring, err := service.Open(bus, announce)
		must(err)
		defer keyring.Close()
		return keyring.Get(policy.FromKeyring, "TOKEN")
	}
	if _, err := get(nil); err == nil || !strings.Contains(err.Error(), "is locked") || s.isOpen.Load() {
		t.Errorf("with nobody there: %v", err)
	}
	prompts := 0
	if value, err := get(func() { prompts++ }); string(value) != standInsContent || prompts != 1 {
		t.Errorf("got %q after %d prompts: %v", value, prompts, err)
	}
}
