package policy

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"supervisor/internal/pathrule"
	"supervisor/internal/text"
)

// ownTools are the tools that the supervisor serves: those that take a path, those that take a command, and the rest.
var ownTools = [...]string{
	"read_file", "write_file", "edit", "grep", "glob",
	"bash", "process_start", "process_write",
	"process_output", "process_list", "process_stop", "skill",
}

func isFileTool(name string) bool  { return slices.Contains(ownTools[:5], name) }
func isShellTool(name string) bool { return slices.Contains(ownTools[5:8], name) }

func currentToolName(name string) string {
	switch name {
	case "read":
		return "read_file"
	case "search_replace":
		return "edit"
	}
	return name
}

// folders are what the start of a path can stand for.
type folders struct {
	home, vibeHome string
	// vibeHomeInRoot says that a jail may have chosen where its links lead.
	vibeHomeInRoot bool
}

var errNoHome = errors.New("there is no home folder for it to start at; set HOME, or write the full path")

// expand resolves the folder too, because rules are compared with real paths.
func (f folders) expand(entry string, quote func(string) string) (string, error) {
	first, rest, _ := strings.Cut(entry, "/")
	folder := f.home
	if first == "$VIBE_HOME" {
		folder = f.vibeHome
	} else if first != "~" {
		return entry, nil
	}
	if folder == "" {
		return "", errNoHome
	}
	if resolved, err := filepath.EvalSymlinks(folder); err == nil && (first == "~" || !f.vibeHomeInRoot) {
		folder = resolved
	}
	return path.Join(quote(folder), rest), nil
}

func literalPattern(s string) string {
	return strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(s)
}

func (f folders) pathRule(entry string, parse func(entry, origin string) (pathrule.Rule, error)) (string, error) {
	entry, err := f.expand(entry, literalPattern)
	if err == nil {
		_, err = parse(entry, "")
	}
	if err == nil && strings.ContainsRune(entry, 0) {
		err = errNUL
	}
	return entry, err
}

// command drops the " *" with which Vibe shows a prefix: an entry is a prefix, and never a pattern.
// A no-break space comes with text from a web page, and would make a deny rule match nothing.
func command(entry string) (string, error) {
	entry = strings.TrimSpace(strings.ReplaceAll(entry, noBreakSpace, " "))
	for strings.HasSuffix(entry, " *") {
		entry = strings.TrimSpace(strings.TrimSuffix(entry, "*"))
	}
	return entry, word(entry)
}

func allowed(f folders, tool, entry string) (string, error) {
	if isFileTool(tool) {
		return f.pathRule(entry, pathrule.Allowing)
	}
	entry, err := command(entry)
	if err == nil && isShellTool(tool) && pathrule.IsPath(strings.TrimPrefix(entry, "~")) {
		return f.pathRule(entry, pathrule.Allowing)
	}
	return entry, err
}

// opensPath reports whether an entry of a tool's allowlist could be taken for a path.
func opensPath(tool, entry string) bool {
	if isShellTool(tool) {
		return pathrule.IsPath(entry)
	}
	_, err := pathrule.Allowing(entry, "")
	return err == nil
}

func denied(f folders, tool, entry string) (string, error) {
	if isFileTool(tool) {
		return f.pathRule(entry, pathrule.Denying)
	}
	return command(entry)
}

// secretName turns a pattern for the files that a command may not read into a secret name.
// The walls know no other way to keep a file from a command.
func secretName(_ folders, _, entry string) (string, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(entry, "**/"), "*/")
	if strings.Contains(name, "/") {
		return "", errors.New(`only a name is taken, as in "**/NAME"; for a path use paths.hidden in the supervisor's own config`)
	}
	return name, namePattern(name)
}

var errNoToolName = errors.New(`no tool has such a name; give each name its own string, and start an expression with "re:"`)

func toolFilter(f folders, _, entry string) (string, error) {
	entry = strings.TrimSpace(entry)
	if !strings.HasPrefix(entry, "re:") && strings.ContainsAny(entry, " ,(|") {
		return "", errNoToolName
	}
	return nameFilter(f, "", currentToolName(entry))
}

func nameFilter(_ folders, _, entry string) (string, error) {
	entry = strings.TrimSpace(entry)
	if err := word(entry); err != nil {
		return "", err
	}
	_, err := CompileFilter(entry)
	return entry, err
}

func oneOf(value string, choices ...string) (string, error) {
	if lower := strings.ToLower(value); slices.Contains(choices, lower) {
		return lower, nil
	}
	return "", fmt.Errorf("expected one of %s%s", strings.Join(choices, ", "), text.Suggest(value, choices))
}

func permission(_ folders, _, value string) (string, error) { return oneOf(value, Always, Ask, Never) }
func askOrDeny(_ folders, _, value string) (string, error)  { return oneOf(value, Ask, deny) }
func agentType(_ folders, _, value string) (string, error)  { return oneOf(value, "agent", subagent) }

func prose(_ folders, _, written string) (string, error) {
	return strings.ReplaceAll(written, "\r\n", "\n"), nil
}

func agentFolder(f folders, _, entry string) (string, error) {
	if err := word(entry); err != nil {
		return "", err
	}
	return f.expand(entry, path.Clean)
}

func seconds(_ folders, _, written string) (string, error) {
	const day = 24 * 60 * 60
	n, err := strconv.ParseInt(written, 0, 64)
	if err != nil || n < 1 || n > day {
		return "", fmt.Errorf("expected a number from 1 to %d", day)
	}
	return strconv.FormatInt(n, 10), nil
}

func isTrue(value string) error {
	if value != "true" {
		return errors.New("it can only be true; to revoke the grant, remove its table")
	}
	return nil
}

func commandText(value string) error { return word(strings.TrimSpace(value)) }

func realPath(value string) error {
	if !path.IsAbs(value) || path.Clean(value) != value {
		return errors.New(`expected a full path that starts with "/", with no "..", "//" or final "/"`)
	}
	return commandText(value)
}
