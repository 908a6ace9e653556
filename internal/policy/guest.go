package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"supervisor/internal/text"
)

// guestKeys describe a program, such as a coding agent, that lives in the jail from one run to the next.
var guestKeys = [...]key{
	{name: "guest.program", list: func(p *Policy) *List { return &p.GuestProgram }, shape: aText, check: programName},
	{name: "guest.arguments", list: func(p *Policy) *List { return &p.GuestArguments }, check: argument, contest: wholeList},
	{name: "guest.keys", list: func(p *Policy) *List { return &p.GuestKeys }, check: placeholderUse},
	{name: "guest.state", list: func(p *Policy) *List { return &p.GuestState }, check: stateFolder, contest: sameVariable},
	{name: "guest.seeds", list: func(p *Policy) *List { return &p.GuestSeeds }, check: pathInHome},
	{name: "guest.seed_keys", list: func(p *Policy) *List { return &p.GuestSeedKeys }, check: word},
}

func programName(value string) error {
	if strings.Contains(value, "/") || strings.HasPrefix(value, ".") {
		return errors.New("expected the name of a program, without its folder")
	}
	return word(value)
}

func placeholderUse(value string) error {
	if !strings.Contains(value, "@") {
		return errors.New(`expected "NAME@HOST[:PORT]"`)
	}
	return secretUse(value)
}

func pathInHome(value string) error {
	inHome, ok := strings.CutPrefix(value, "~/")
	if !ok || path.Clean(inHome) != inHome {
		return errors.New(`expected a plain path that starts with "~/"`)
	}
	return errors.Join(relativePath(inHome), anyPath(value))
}

// SplitState parts an entry of guest.state into the variable that names the folder, if it has one, and its path in home.
func SplitState(entry string) (variable, inHome string) {
	variable, inHome, _ = strings.Cut(entry, "~/")
	return strings.TrimSuffix(variable, "="), inHome
}

func stateFolder(value string) error {
	if variable, folder, ok := strings.Cut(value, "="); ok && isVariableName(variable) {
		value = folder
	}
	return pathInHome(value)
}

// checkGuest keeps one program's login and key from another.
func (p *Policy) checkGuest() error {
	for _, other := range p.GuestProgram {
		if first := p.GuestProgram[0]; other.Value != first.Value {
			return fmt.Errorf("%s: the policy is for %s already (%s); a jail has one guest.program", other.Origin, first.Value, first.Origin)
		}
	}
	if len(p.GuestState) > 0 && len(p.GuestProgram) == 0 {
		return fmt.Errorf("%s: guest.state belongs to a program; name it in guest.program", p.GuestState[0].Origin)
	}
	for _, key := range p.OptionalSecrets() {
		if err := p.CheckSecretName(key.Name); err != nil {
			return fmt.Errorf("%s: %w", key.Origin, err)
		}
	}
	return nil
}

// GuestCommand adds the guest's arguments to a command that starts it. They go first, so that the user's own win.
func (p *Policy) GuestCommand(command []string) []string {
	if len(p.GuestProgram) == 0 || path.Base(command[0]) != p.GuestProgram[0].Value {
		return command
	}
	return slices.Concat(command[:1], p.GuestArguments.Values(), command[1:])
}

// GuestFunction returns the variable by which a bash in the jail adds the guest's arguments too, if it has any.
func (p *Policy) GuestFunction() (variables []string) {
	if len(p.GuestProgram) == 0 || len(p.GuestArguments) == 0 {
		return nil
	}
	words := p.GuestCommand([]string{p.GuestProgram[0].Value})
	for i, word := range words {
		words[i] = text.ShellWord(word)
	}
	return []string{"BASH_FUNC_" + p.GuestProgram[0].Value + "%%=() { command " + strings.Join(words, " ") + ` "$@"; }`}
}

// OptionalSecrets returns guest.keys with one element for each name, apart from those that Secrets has.
func (p *Policy) OptionalSecrets() (keys []Secret) {
	for _, entry := range p.GuestKeys {
		key, _ := parseUse(entry.Value, entry.Origin) // the parser has checked it
		isKey := func(s Secret) bool { return s.Name == key.Name }
		if i := slices.IndexFunc(keys, isKey); i >= 0 {
			keys[i].Hosts = append(keys[i].Hosts, key.Hosts...)
		} else if key.Source = p.SourceOf(key.Name); !slices.ContainsFunc(p.Secrets, isKey) {
			keys = append(keys, key)
		}
	}
	return keys
}

// WithSecrets returns a copy of the policy that gives the jail further secrets, and so allows their hosts.
func (p *Policy) WithSecrets(more []Secret) *Policy {
	wider := *p
	wider.Secrets = slices.Concat(p.Secrets, more)
	return &wider
}
