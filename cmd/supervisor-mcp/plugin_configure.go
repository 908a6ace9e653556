package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/contrib/walls"
	"supervisor/internal/plugin"
	"supervisor/internal/plugin/manage"
	"supervisor/internal/secrets"
	"supervisor/internal/secrets/input"
	"supervisor/internal/secrets/kernelring"
	"supervisor/internal/secrets/service"
)

// An edit gives one variable a value, or takes it away if value is nil.
type edit struct {
	manage.Setting
	value *plugin.Value
	// isAsked says that the text is still to be read.
	isAsked bool
}

type editor struct {
	*manage.Configuration
	edits    []edit
	inKernel bool
}

func configurePlugin(c *pluginCall, args []string) error {
	var binds, unsets []string
	var e editor
	m, operands, err := c.open(args,
		cli.Flag{Name: "--bind", Placeholder: "NAME=SECRET", List: &binds, Help: "give it one of your own secrets, if it has credentials.read"},
		cli.Flag{Name: "--unset", Placeholder: "NAME", List: &unsets, Help: "forget a value"},
		cli.Flag{Name: "--kernel", Switch: &e.inKernel, Help: "keep secrets in the kernel's keyring, which lasts until the next restart"},
	)
	if err != nil {
		return err
	}
	if e.Configuration, err = m.Configuration(operands[0]); err != nil {
		return err
	}
	if err := e.plan(operands[1:], binds, unsets); err != nil {
		return err
	}
	if e.edits != nil {
		if err := e.apply(m); err != nil {
			return err
		}
		if e.Configuration, err = m.Configuration(operands[0]); err != nil {
			return err
		}
	}
	var lines []string
	for _, s := range e.Variables {
		lines = append(lines, s.String())
	}
	return answer(c, e.Configuration, lines...)
}

// plan checks every edit before any is made.
func (e *editor) plan(sets, binds, unsets []string) error {
	var errs []error
	asked := 0
	for _, set := range sets {
		name, value, hasValue := strings.Cut(set, "=")
		s, _ := e.Find(name) // add reports it
		switch {
		case hasValue:
			errs = append(errs, e.add(name, &plugin.Value{Kind: plugin.Plain, Text: value}, false))
			continue
		case !s.Secret:
			errs = append(errs, e.add(name, &plugin.Value{Kind: plugin.Plain}, true))
		case e.inKernel:
			errs = append(errs, e.add(name, &plugin.Value{Kind: plugin.InKernel, Text: kernelring.Prefix + e.Account(name)}, true))
		default:
			errs = append(errs, e.add(name, &plugin.Value{Kind: plugin.InKeyring, Text: e.Account(name)}, true))
		}
		asked++
	}
	for _, bind := range binds {
		name, secret, _ := strings.Cut(bind, "=")
		errs = append(errs, e.add(name, &plugin.Value{Kind: plugin.Bound, Text: secret}, false))
	}
	for _, name := range unsets {
		errs = append(errs, e.add(name, nil, false))
	}
	if !cli.IsTerminal(unix.Stdin) && asked > 1 {
		errs = append(errs, errors.New("standard input holds one value; configure one name at a time"))
	}
	return cmp.Or(errs...)
}

func (e *editor) add(name string, value *plugin.Value, isAsked bool) error {
	s, err := e.Find(name)
	if err == nil && value != nil {
		err = s.Allows(value.Kind)
	}
	if err == nil && value != nil && value.Kind == plugin.Bound {
		err = checkOwnSecret(value.Text)
	}
	if err == nil && slices.ContainsFunc(e.edits, func(earlier edit) bool { return earlier.Name == name }) {
		err = fmt.Errorf("%s is given twice; keep one", name)
	}
	e.edits = append(e.edits, edit{s, value, isAsked})
	return err
}

// checkOwnSecret wants one that exists, so that a value which was pasted for the name is never recorded.
func checkOwnSecret(name string) error {
	pol, err := cli.OwnPolicy("")
	if err != nil {
		return err
	}
	if _, isConfigured := pol.SecretSources[name]; isConfigured {
		return nil
	}
	stored, err := storedSecrets()
	if name != "" && slices.ContainsFunc(nameSecrets(pol, stored), func(s listedSecret) bool { return s.Name == name }) {
		return nil
	}
	if err != nil && !errors.Is(err, service.ErrAbsent) {
		return err
	}
	return errors.New(`--bind takes NAME=SECRET, with a name from "supervisor secret list"; you have no such secret`)
}

func (e *editor) apply(m manage.Manager) error {
	values := map[string]*plugin.Value{}
	for _, one := range e.edits {
		if err := one.fill(); err != nil {
			return fmt.Errorf("cannot set %s: %w", one.Name, err)
		}
		values[one.Name] = one.value
	}
	dropped, err := m.Set(e.Configuration, values)
	if err == nil {
		dropEntries(dropped)
	}
	return err
}

// fill reads what is asked, and stores a secret.
func (one edit) fill() error {
	if one.value == nil {
		return nil
	}
	if at, isSecret := entryOf(one.Name, *one.value); isSecret {
		err := at.set()
		if err == nil {
			restartUsersOf(at.at)
		}
		return err
	}
	if one.isAsked {
		typed, err := input.Read("Value of " + one.Name + " (not shown): ")
		if err != nil {
			return fmt.Errorf("%w; type it at the prompt, or write %s=VALUE", err, one.Name)
		}
		one.value.Text = typed.Reveal()
	}
	if !utf8.ValidString(one.value.Text) || len(one.value.Text) > secrets.MaxBytes {
		return errors.New("a value is UTF-8 text of less than 32 KiB; shorten or encode it")
	}
	return nil
}

func entryOf(name string, value plugin.Value) (entry, bool) {
	at, isSecret := walls.EntryOf(value)
	return entry{name: name, at: at}, isSecret
}

// dropEntries only warns of one that stays, since no plugin can name it again.
func dropEntries(values map[string]plugin.Value) {
	for name, value := range values {
		at, isSecret := entryOf(name, value)
		if !isSecret {
			continue
		}
		from, err := at.open()
		if err == nil {
			err = from.Remove(value.Text)
		}
		if err == nil || errors.Is(err, secrets.ErrMissing) {
			restartUsersOf(at.at)
		} else {
			cli.Say(fmt.Sprintf("the entry %s is no longer used, but stays in the keyring until you delete it there: %v", value.Text, err))
		}
	}
}
