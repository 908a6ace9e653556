package service

import (
	"errors"
	"time"

	"github.com/godbus/dbus/v5"

	"supervisor/internal/secrets/source"
)

var errDismissed = errors.New("the keyring is locked, and its prompt was dismissed, left unanswered or could not be shown; unlock it and try again")

func (k *Keyring) unlock(objects ...dbus.ObjectPath) error {
	if len(objects) == 0 {
		return nil
	}
	var prompt dbus.ObjectPath
	if err := k.call(servicePath, api+"Service.Unlock", []any{objects}, new([]dbus.ObjectPath), &prompt); err != nil {
		return err
	}
	return k.complete(prompt)
}

// complete has the keyring show a prompt that a call returned, if there is one, and waits for the person.
func (k *Keyring) complete(prompt dbus.ObjectPath) error {
	if prompt == noObject {
		return nil
	}
	if k.announce == nil {
		return errLocked
	}
	signals := make(chan *dbus.Signal, 16)
	k.conn.Signal(signals)
	defer k.conn.RemoveSignal(signals)
	if err := k.conn.AddMatchSignal(dbus.WithMatchObjectPath(prompt), dbus.WithMatchInterface(api+"Prompt")); err != nil {
		return busError{err}
	}
	k.announce()
	k.waitUntil(time.Now().Add(source.PersonPatience))
	if err := k.call(prompt, api+"Prompt.Prompt", []any{""}); err != nil {
		return err
	}
	// The deadline ends the connection, which closes the channel.
	for signal := range signals {
		if signal.Path == prompt && signal.Name == api+"Prompt.Completed" && len(signal.Body) > 0 {
			if dismissed, _ := signal.Body[0].(bool); dismissed {
				break
			}
			k.waitUntil(time.Now().Add(source.KeyringPatience))
			return nil
		}
	}
	return errDismissed
}
