package policy

import (
	"errors"
	"path"
	"strings"

	"supervisor/internal/gitfile"
)

// schema has the keys that fill a list of Policy. Their layers only add up.
var schema = [...]key{
	{name: "read_only", list: func(p *Policy) *List { return &p.ReadOnly }, tightens: true, shape: aSwitch, only: "true"},

	{name: "paths.system", list: func(p *Policy) *List { return &p.System }, check: hostPath, serversToo: true},
	{name: "paths.readable", list: func(p *Policy) *List { return &p.Readable }, check: hostPath},
	{name: "paths.writable", list: func(p *Policy) *List { return &p.Writable }, check: hostPath},
	{name: "paths.private", list: func(p *Policy) *List { return &p.Private }, check: hostPath},
	{name: "paths.caches", list: func(p *Policy) *List { return &p.Caches }, check: hostPath},
	{name: "paths.package_caches", list: func(p *Policy) *List { return &p.PackageCaches }, check: hostPath},
	{name: "paths.copied", list: func(p *Policy) *List { return &p.Copied }, check: hostPath},
	{name: "paths.hidden", list: func(p *Policy) *List { return &p.Hidden }, check: anyPath, tightens: true},
	{name: "paths.protected", list: func(p *Policy) *List { return &p.Protected }, check: anyPath, tightens: true},
	{name: "paths.instructions", list: func(p *Policy) *List { return &p.Instructions }, check: relativePath, tightens: true},
	{name: "paths.expected", list: func(p *Policy) *List { return &p.Expected }, check: anyPath},
	{name: "paths.expected_names", list: func(p *Policy) *List { return &p.ExpectedNames }, check: namePattern},
	{name: "paths.probed_names", list: func(p *Policy) *List { return &p.ProbedNames }, check: namePattern},

	{name: "secret_files.names", list: func(p *Policy) *List { return &p.SecretNames }, check: namePattern, tightens: true},
	{name: "secret_files.templates", list: func(p *Policy) *List { return &p.Templates }, check: namePattern},
	{name: "secret_files.package_folders", list: func(p *Policy) *List { return &p.PackageFolders }, check: namePattern},
	{name: "secret_files.stand_in", list: func(p *Policy) *List { return &p.StandIns }, check: namePattern},
	{name: "secret_files.values", list: func(p *Policy) *List { return &p.StandInValues }, check: assignment, contest: sameVariable},
	{name: "secret_files.public_keys", list: func(p *Policy) *List { return &p.PublicKeys }, check: keyPattern},
	{name: "secret_files.guesses", list: func(p *Policy) *List { return &p.Guesses }, check: guess, contest: wholeList},

	{name: "tokens.git_files", list: func(p *Policy) *List { return &p.GitTokenFiles }, check: namePattern},
	{name: "tokens.git_keys", list: func(p *Policy) *List { return &p.GitTokenKeys }, check: word, tightens: true},
	{name: "tokens.line_files", list: func(p *Policy) *List { return &p.LineTokenFiles }, check: namePattern},
	{name: "tokens.line_keys", list: func(p *Policy) *List { return &p.LineTokenKeys }, check: word, tightens: true},
	{name: "tokens.prefixes", list: func(p *Policy) *List { return &p.TokenPrefixes }, check: word, serversToo: true},
	{name: "tokens.names", list: func(p *Policy) *List { return &p.TokenNames }, check: keyPattern, tightens: true},
	{name: "tokens.tables", list: func(p *Policy) *List { return &p.TokenTables }, check: word, tightens: true},

	{name: "git.named_files", list: func(p *Policy) *List { return &p.GitNamedFiles }, check: word},
	{name: "git.settable", list: func(p *Policy) *List { return &p.GitSettable }, check: gitSetting},
	{name: "git.removable", list: func(p *Policy) *List { return &p.GitRemovable }, check: word},

	{name: "ssh.agent", list: func(p *Policy) *List { return &p.SSHAgent }, shape: aSwitch, only: "true"},
	{name: "ssh.keys", list: func(p *Policy) *List { return &p.SSHKeys }, check: keyFingerprint, neverEmpty: true},
	{name: "ssh.socket", list: func(p *Policy) *List { return &p.SSHSocket }, shape: aText, check: hostPath},
	{name: "ssh.key_folders", list: func(p *Policy) *List { return &p.SSHKeyFolders }, check: hostPath},
	{name: "ssh.public_files", list: func(p *Policy) *List { return &p.SSHPublicFiles }, check: hostPath},
	{name: "ssh.git_files", list: func(p *Policy) *List { return &p.SSHGitFiles }, check: word},
	{name: "ssh.emptied", list: func(p *Policy) *List { return &p.SSHEmptied }, check: hostPath},

	{name: "programs.folders", list: func(p *Policy) *List { return &p.ProgramFolders }, check: hostPath},
	{name: "programs.packaged_folders", list: func(p *Policy) *List { return &p.PackagedFolders }, check: hostPath},
	{name: "programs.shared_prefixes", list: func(p *Policy) *List { return &p.SharedPrefixes }, check: hostPath, tightens: true},
	{name: "programs.prefix_markers", list: func(p *Policy) *List { return &p.PrefixMarkers }, check: relativePath},
	{name: "programs.prefix_folders", list: func(p *Policy) *List { return &p.PrefixFolders }, check: relativePath},

	{name: "env.pass", list: func(p *Policy) *List { return &p.PassEnv }, check: variablePattern},
	{name: "env.unattended", list: func(p *Policy) *List { return &p.UnattendedEnv }, check: assignment, contest: sameVariable},
	{name: "env.moved_home", list: func(p *Policy) *List { return &p.MovedHomeEnv }, check: assignment, contest: sameVariable},
	{name: "env.set", list: func(p *Policy) *List { return &p.SetEnv }, check: assignment, contest: sameVariable},
	{name: "env.reserved", list: func(p *Policy) *List { return &p.ReservedEnv }, check: variablePattern, tightens: true},
	{name: keyCommandEnv, list: func(p *Policy) *List { return &p.SecretCommandEnv }, check: variablePattern, serversToo: true},

	{name: keySecretsUse, list: func(p *Policy) *List { return &p.UsedSecrets }, check: secretUse},

	{name: "commands.read_only", list: func(p *Policy) *List { return &p.ReadOnlyCommands }, check: word, tightens: true},
	{name: "commands.builtins", list: func(p *Policy) *List { return &p.Builtins }, check: word},
	{name: "commands.wrappers", list: func(p *Policy) *List { return &p.Wrappers }, check: word, permits: true},
	{name: "commands.shells", list: func(p *Policy) *List { return &p.Shells }, check: word, permits: true},
	{name: "commands.synonyms", list: func(p *Policy) *List { return &p.Synonyms }, check: word, tightens: true},
	{name: "commands.grant_words", list: func(p *Policy) *List { return &p.GrantWords }, check: word, permits: true},
	{name: "smart_approve.guarded", list: func(p *Policy) *List { return &p.GuardedNames }, check: word, tightens: true},
	{name: "smart_approve.env_files", list: func(p *Policy) *List { return &p.ClientEnvFiles }, check: relativePath, tightens: true},
}

// IsRelative reports whether a path of the policy starts at the top of each root.
func IsRelative(path string) bool { return !strings.ContainsAny(path[:1], "/~$") }

var (
	errEmpty = errors.New("it is empty")
	errNUL   = errors.New("it holds a NUL character")
)

func word(value string) error {
	switch {
	case value == "":
		return errEmpty
	case strings.ContainsRune(value, 0):
		return errNUL
	case strings.TrimSpace(value) != value:
		return errors.New("it starts or ends with a space")
	}
	return nil
}

// anyPath refuses what would silently match nothing, since a deny rule that
// matches nothing is a leak.
func anyPath(value string) error {
	if err := word(value); err != nil {
		return err
	}
	first, rest, _ := strings.Cut(value, "/")
	switch {
	case strings.ContainsAny(value, "*?"):
		return errors.New("a path takes no wildcard; name the folder, or put a file name pattern in secret_files.names")
	case strings.Contains(value, `\`):
		return errors.New("write paths with forward slashes")
	case strings.HasPrefix(first, "~") && first != "~":
		return errors.New(`only "~/" is expanded; write the full path`)
	case strings.HasPrefix(first, "$") && !isVariableName(first[1:]), strings.Contains("/"+rest, "/$"):
		return errors.New(`a variable goes first and without braces, as in "$NAME/folder"`)
	case IsRelative(value):
		return relativePath(value)
	}
	return nil
}

func hostPath(value string) error {
	if value != "" && IsRelative(value) {
		return errors.New(`the path must start with "/", "~/" or "$NAME/"`)
	}
	return anyPath(value)
}

func relativePath(value string) error {
	if clean := path.Clean(value); path.IsAbs(clean) || clean == "." || clean == ".." || strings.HasPrefix(clean, "../") {
		return errors.New("a relative path must lead to something inside its folder")
	}
	return word(value)
}

func namePattern(value string) error {
	if strings.Contains(value, "/") {
		return errors.New(`a name applies at any depth and holds no "/"; for one path use paths.hidden`)
	}
	if _, err := path.Match(value, ""); err != nil {
		return errors.New("it is not a valid pattern; check its brackets")
	}
	return word(value)
}

func gitSetting(value string) error {
	_, err := gitfile.ParseSetting(value)
	return err
}

func isVariableName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
}

func variablePattern(value string) error {
	if !isVariableName(strings.TrimSuffix(value, "*")) {
		return errors.New(`expected a variable's name, or the start of one followed by "*"`)
	}
	return nil
}

func keyPattern(value string) error {
	if !isVariableName(strings.ReplaceAll(value, "*", "_")) {
		return errors.New(`expected a key's name, in which "*" stands for any characters`)
	}
	return nil
}

func guess(value string) error {
	if pattern, _, ok := strings.Cut(value, "="); !ok || keyPattern(pattern) != nil || pattern != strings.ToUpper(pattern) || strings.ContainsRune(value, 0) {
		return errors.New(`expected "PATTERN=VALUE" with the pattern in upper case, as in "*_PORT=3000"`)
	}
	return nil
}

func assignment(value string) error {
	if name, _, ok := strings.Cut(value, "="); !ok || !isVariableName(name) || strings.ContainsRune(value, 0) {
		return errors.New(`expected "NAME=VALUE"`)
	}
	return nil
}
