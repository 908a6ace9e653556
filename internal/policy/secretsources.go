package policy

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// SourceKind is where a secret's value is kept. It is also the key in [secrets.NAME].
type SourceKind string

// The kinds of source.
const (
	FromKeyring SourceKind = "keyring"
	FromVibe    SourceKind = "vibe"
	FromKernel  SourceKind = "kernel"
	FromEnv     SourceKind = "env"
	FromFile    SourceKind = "file"
	FromCommand SourceKind = "command"
)

// SecretSource is the one place that a secret's value comes from.
type SecretSource struct {
	Kind SourceKind
	// Where is the account, description, variable, absolute path or program.
	Where string
	// Args are those of a command.
	Args []string
	// Origin is empty for the default source.
	Origin string
}

const (
	keySecretsUse = "secrets.use"
	keyCommandEnv = "env.secret_commands"
	sourcesPrefix = "secrets.*."

	sourceIgnored = "is ignored: it counts only in your own config, or in a --policy file outside the workspace; move it there"
)

var sourceKeys = [...]key{
	{name: sourcesPrefix + string(FromKeyring), shape: aText, check: word},
	{name: sourcesPrefix + string(FromVibe), shape: aText, check: word},
	{name: sourcesPrefix + string(FromKernel), shape: aText, check: word},
	{name: sourcesPrefix + string(FromEnv), shape: aText, check: variableName},
	{name: sourcesPrefix + string(FromFile), shape: aText, read: sourceFile},
	{name: sourcesPrefix + string(FromCommand), check: argument},
}

// SourceOf returns a secret's source. By default that is the keyring's entry of the same name.
func (p *Policy) SourceOf(name string) SecretSource {
	if source, ok := p.SecretSources[name]; ok {
		return source
	}
	return SecretSource{Kind: FromKeyring, Where: name}
}

// IsSourceVariable reports whether one of the host's variables holds a secret, used or not.
func (p *Policy) IsSourceVariable(name string) bool {
	for _, source := range p.SecretSources {
		if source.Kind == FromEnv && source.Where == name {
			return true
		}
	}
	return slices.ContainsFunc(p.Servers, func(s Server) bool { return s.Token.Source.Kind == FromEnv && s.Token.Source.Where == name })
}

func variableName(value string) error {
	if !isVariableName(value) {
		return errors.New(`expected a variable's name, without "$"`)
	}
	return nil
}

func argument(value string) error {
	if strings.ContainsRune(value, 0) {
		return errNUL
	}
	return nil
}

// sourceFile takes no variable, since a project's .env may have set one.
func sourceFile(f folders, _, written string) (string, error) {
	if !path.IsAbs(written) && !strings.HasPrefix(written, "~/") {
		return "", errors.New(`the path must start with "/" or "~/"`)
	}
	if err := anyPath(written); err != nil {
		return "", err
	}
	return f.expand(written, path.Clean)
}

// secrets reads [secrets]: its own keys, and a table for each source.
func (p *parser) secrets(all *node) {
	if !p.isTable("secrets", all) {
		return
	}
	for _, n := range all.children {
		switch k := p.find("secrets." + n.key); {
		case k != nil:
			p.set(k, "", n)
		case n.kind != unstable.Table:
			p.fail(n, `[secrets] holds use = ["NAME"] and a table [secrets.NAME] for each source; store a value with "supervisor secret set NAME"`)
		default:
			p.secretSource(n)
		}
	}
}

func (p *parser) secretSource(table *node) {
	kinds := fields(sourceKeys[:])
	if err := secretsName(table.key); err != nil {
		p.fail(table, "%v", err)
	}
	for _, n := range table.children {
		k := findField(sourceKeys[:], n.key)
		if k == nil {
			p.unknown("secrets."+table.key+"."+n.key, n, kinds)
			continue
		}
		if p.set(k, table.key, n); k.shape == aList && (len(n.children) == 0 || !isProgram(n.children[0].text)) {
			p.fail(n, `%s must start with a program's name, or with a path from "/" or "~/"`, k.spelled(table.key))
		}
	}
	if len(table.children) != 1 {
		p.fail(table, "[secrets.%s] needs exactly one of %s", table.key, strings.Join(kinds, ", "))
	}
}

func isProgram(name string) bool {
	return name != "" && (!strings.Contains(name, "/") || path.IsAbs(name) || strings.HasPrefix(name, "~/"))
}

// admitSources drops what a file says about sources, unless only the person can have written it.
// A source reads the host and runs programs there, so no approval can stand in for that.
func (l *loader) admitSources(file source, absolute string, clauses []clause) []clause {
	isSource := func(c clause) bool {
		return strings.HasPrefix(c.key.name, sourcesPrefix) || c.key.name == keyCommandEnv
	}
	if file.standing == shipped || !slices.ContainsFunc(clauses, isSource) {
		return clauses
	}
	if file.standing == personal && !file.isAgent && (l.from.EverInRoot == nil || !l.from.EverInRoot(absolute)) {
		return clauses
	}
	if l.ignoredSources == nil {
		l.ignoredSources = map[string]string{}
	}
	for _, c := range clauses {
		if isSource(c) {
			l.ignoredSources[c.name] = c.origin
			l.warn("%s: %s %s", c.origin, c.key.spelled(c.name), sourceIgnored)
		}
	}
	return slices.DeleteFunc(clauses, isSource)
}

// setSource replaces the source of a lower layer. That one's file stays hidden.
func (l *loader) setSource(c clause) {
	for i := range sourceKeys {
		delete(l.settings, slot{sourceKeys[i].name, c.name})
	}
	l.settings.merge(personal, c)
	if SourceKind(c.key.field()) == FromFile {
		l.policy.Hidden = append(l.policy.Hidden, c.values...)
	}
}

func (l *loader) fillSecretSources() {
	for _, s := range l.policy.Settings {
		if kind, ok := strings.CutPrefix(s.Key, sourcesPrefix); ok {
			if l.policy.SecretSources == nil {
				l.policy.SecretSources = map[string]SecretSource{}
			}
			words := s.Values.Values()
			l.policy.SecretSources[s.Name] = SecretSource{Kind: SourceKind(kind), Where: words[0], Args: words[1:], Origin: s.Origin}
		}
	}
}
