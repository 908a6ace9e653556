// Package service is a client of the Secret Service, which GNOME Keyring, KeePassXC and KWallet provide on the session bus.
package service

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"supervisor/internal/secrets/source"
)

const (
	busName = "org.freedesktop.secrets"
	api     = "org.freedesktop.Secret."

	servicePath dbus.ObjectPath = "/org/freedesktop/secrets"
	noObject    dbus.ObjectPath = "/"

	otherSource = "name another source under [secrets.NAME] in your config"
)

// ErrAbsent is the error on a host that has no Secret Service for this user.
var ErrAbsent = errors.New("there is no keyring")

var errLocked = errors.New("the keyring is locked; unlock it, or run this at a terminal in your desktop session to get its prompt")

// Keyring is a connection. No method waits longer than source.KeyringPatience, except for a person.
type Keyring struct {
	socket   net.Conn
	conn     *dbus.Conn
	session  dbus.ObjectPath
	deadline time.Time
	// announce is called before the keyring shows a prompt. If it is nil, none is shown.
	announce func()
}

// Open connects to the service. It dials by itself, since the library would start a bus where there is none.
func Open(bus source.Bus, announce func()) (*Keyring, error) {
	socket, err := net.DialTimeout("unix", string(bus), source.KeyringPatience)
	if err != nil {
		return nil, fmt.Errorf("%w: no session bus answers at %s; log in to a desktop session, or %s", ErrAbsent, bus, otherSource)
	}
	k := &Keyring{socket: socket, announce: announce}
	if !isUsers(socket.(*net.UnixConn)) {
		err = fmt.Errorf("%w: the session bus at %s is another user's; run this as that user, or %s", ErrAbsent, bus, otherSource)
	} else {
		err = k.bounded(k.greet)
	}
	if err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// isUsers keeps values from a bus that someone else put up: anyone can take an abstract name.
func isUsers(socket *net.UnixConn) (is bool) {
	raw, err := socket.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		is = err == nil && (int(peer.Uid) == os.Geteuid() || peer.Uid == 0)
	}) == nil && is
}

// greet asks for no encryption: whoever may watch the bus may also ask the keyring.
func (k *Keyring) greet() (err error) {
	if k.conn, err = dbus.NewConn(k.socket); err != nil {
		return err
	}
	if err := k.conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
		return busError{err}
	}
	if err := k.conn.Hello(); err != nil {
		return busError{err}
	}
	return k.call(servicePath, api+"Service.OpenSession", []any{"plain", dbus.MakeVariant("")}, new(dbus.Variant), &k.session)
}

// Close ends the session, and with it any prompt.
func (k *Keyring) Close() { _ = k.socket.Close() } // every call has had its answer

// busError is a failure that has no remedy in its words yet.
type busError struct{ error }

func (k *Keyring) call(object dbus.ObjectPath, method string, args []any, results ...any) error {
	if err := k.conn.Object(busName, object).Call(method, 0, args...).Store(results...); err != nil {
		return busError{err}
	}
	return nil
}

func (k *Keyring) property(object dbus.ObjectPath, kind, name string, value any) error {
	return k.call(object, "org.freedesktop.DBus.Properties.Get", []any{api + kind, name}, value)
}

func (k *Keyring) waitUntil(deadline time.Time) {
	k.deadline = deadline
	_ = k.socket.SetDeadline(deadline) // on a closed socket the next call fails anyway
}

// bounded does some calls within the time allowed, and words their failure.
func (k *Keyring) bounded(work func() error) error {
	k.waitUntil(time.Now().Add(source.KeyringPatience))
	defer k.waitUntil(time.Time{})
	err := work()
	failure, ok := errors.AsType[busError](err)
	if !ok {
		return err
	}
	switch named, _ := errors.AsType[dbus.Error](failure.error); {
	case !time.Now().Before(k.deadline):
		return fmt.Errorf("the keyring did not answer in %v; restart it, or %s", source.KeyringPatience, otherSource)
	case named.Name == "org.freedesktop.DBus.Error.ServiceUnknown", named.Name == "org.freedesktop.DBus.Error.NameHasNoOwner":
		return fmt.Errorf("%w: no Secret Service is on the session bus; start GNOME Keyring or KeePassXC, or %s", ErrAbsent, otherSource)
	case named.Name == api+"Error.IsLocked":
		return errLocked
	}
	return fmt.Errorf("the keyring failed (%w); restart it, or %s", failure.error, otherSource)
}
