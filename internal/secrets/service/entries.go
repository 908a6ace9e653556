package service

import (
	"errors"
	"slices"

	"github.com/godbus/dbus/v5"

	"supervisor/internal/policy"
	"supervisor/internal/secrets"
)

// An entry has these two attributes, as those of Python's keyring and so of Vibe have.
const (
	serviceAttribute = "service"
	accountAttribute = "username"

	ownService = "supervisor"
)

// services returns the values of the service attribute for a kind of source, the current one first.
func services(kind policy.SourceKind) []string {
	if kind == policy.FromVibe {
		return []string{"ai.mistral.vibe", "vibe"}
	}
	return []string{ownService}
}

func attributes(service, account string) map[string]string {
	return map[string]string{serviceAttribute: service, accountAttribute: account}
}

// wireSecret is the specification's Secret.
type wireSecret struct {
	Session           dbus.ObjectPath
	Parameters, Value []byte
	ContentType       string
}

// Get returns an entry's value. Of several that match, the one changed last counts.
func (k *Keyring) Get(kind policy.SourceKind, account string) ([]byte, error) {
	var secret wireSecret
	err := k.bounded(func() error {
		for _, service := range services(kind) {
			items, err := k.find(attributes(service, account))
			if err != nil {
				return err
			}
			if len(items) > 0 {
				return k.call(k.newest(items), api+"Item.GetSecret", []any{k.session}, &secret)
			}
		}
		return secrets.ErrMissing
	})
	return secret.Value, err
}

// Set stores one of our entries. One that exists is changed where it is, whatever else it has for attributes.
func (k *Keyring) Set(account string, value secrets.Value) error {
	secret := wireSecret{Session: k.session, Value: []byte(value.Reveal()), ContentType: "text/plain"}
	return k.bounded(func() error {
		items, err := k.find(attributes(ownService, account))
		if err != nil {
			return err
		}
		if len(items) == 0 {
			return k.create(account, secret)
		}
		if err := k.call(items[0], api+"Item.SetSecret", []any{secret}); err != nil {
			return err
		}
		return k.remove(items[1:])
	})
}

// Remove deletes one of our entries.
func (k *Keyring) Remove(account string) error {
	return k.bounded(func() error {
		items, err := k.find(attributes(ownService, account))
		if err == nil && len(items) == 0 {
			return secrets.ErrMissing
		} else if err != nil {
			return err
		}
		return k.remove(items)
	})
}

// List returns the accounts, sorted. It reads no value.
func (k *Keyring) List(kind policy.SourceKind) (accounts []string, err error) {
	err = k.bounded(func() error {
		for _, service := range services(kind) {
			items, err := k.find(map[string]string{serviceAttribute: service})
			if err != nil {
				return err
			}
			for _, item := range items {
				var has map[string]string
				if err := k.property(item, "Item", "Attributes", &has); err != nil {
					return err
				}
				if account := has[accountAttribute]; account != "" {
					accounts = append(accounts, account)
				}
			}
		}
		return nil
	})
	slices.Sort(accounts)
	return slices.Compact(accounts), err
}

// find returns the items that match, all unlocked.
func (k *Keyring) find(match map[string]string) ([]dbus.ObjectPath, error) {
	items, err := k.search(match)
	if err != nil || len(items) > 0 {
		return items, err
	}
	// Some services show nothing of a locked collection, and that must not pass for a missing entry.
	collection, err := k.defaultCollection()
	if err != nil || collection == noObject {
		return nil, err
	}
	if err := k.unlock(collection); err != nil {
		return nil, err
	}
	return k.search(match)
}

func (k *Keyring) search(match map[string]string) ([]dbus.ObjectPath, error) {
	var open, locked []dbus.ObjectPath
	if err := k.call(servicePath, api+"Service.SearchItems", []any{match}, &open, &locked); err != nil {
		return nil, err
	}
	return append(open, locked...), k.unlock(locked...)
}

func (k *Keyring) defaultCollection() (collection dbus.ObjectPath, err error) {
	err = k.call(servicePath, api+"Service.ReadAlias", []any{"default"}, &collection)
	return collection, err
}

func (k *Keyring) newest(items []dbus.ObjectPath) dbus.ObjectPath {
	newest, latest := items[0], uint64(0)
	for _, item := range items {
		var modified uint64
		if len(items) > 1 && k.property(item, "Item", "Modified", &modified) == nil && modified > latest {
			newest, latest = item, modified
		}
	}
	return newest
}

func (k *Keyring) create(account string, secret wireSecret) error {
	collection, err := k.defaultCollection()
	if err != nil {
		return err
	}
	if collection == noObject {
		return errors.New("the keyring has no default collection; make one in its own program, such as Seahorse or KeePassXC")
	}
	properties := map[string]dbus.Variant{
		api + "Item.Label":      dbus.MakeVariant(ownService + ": " + account),
		api + "Item.Attributes": dbus.MakeVariant(attributes(ownService, account)),
	}
	var prompt dbus.ObjectPath
	if err := k.call(collection, api+"Collection.CreateItem", []any{properties, secret, true}, new(dbus.ObjectPath), &prompt); err != nil {
		return err
	}
	return k.complete(prompt)
}

func (k *Keyring) remove(items []dbus.ObjectPath) error {
	for _, item := range items {
		var prompt dbus.ObjectPath
		if err := k.call(item, api+"Item.Delete", nil, &prompt); err != nil {
			return err
		}
		if err := k.complete(prompt); err != nil {
			return err
		}
	}
	return nil
}
