package recap

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"supervisor/internal/audit"
	"supervisor/internal/hostrule"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
	"supervisor/internal/statefile"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

// Suggestion is the least that a policy must open for some refusals not to recur.
type Suggestion struct {
	Readable []string `json:"readable,omitempty"`
	Writable []string `json:"writable,omitempty"`
	StandIns []string `json:"stand_in,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
	// Left are the refusals that it does not answer.
	Left []Left `json:"left,omitempty"`
	// Unlogged counts refusals that the log had no room for.
	Unlogged uint64 `json:"unlogged,omitempty"`
}

// Left is a refusal that only a person should think of opening.
type Left struct {
	Op     string `json:"op"`
	Target string `json:"target"`
	Why    string `json:"why"`
}

// Host is what a suggestion must know of the machine.
type Host struct {
	// Type returns the type of what is at a path, and false if nothing is.
	Type func(path string) (fs.FileMode, bool)
	// IsSecret reports whether a file would stay closed for its name.
	IsSecret func(path string) bool
	// MayWrite reports whether a folder could be a root.
	MayWrite func(folder string) bool
}

// Suggest never widens a target beyond what its refusal needs: the jail chose what it was refused.
func Suggest(sessions []*audit.Session, host Host) *Suggestion {
	s := new(Suggestion)
	for _, session := range withServers(sessions) {
		s.Unlogged += session.Dropped + session.Lost
		for _, r := range session.Refusals {
			if why := s.answer(r, session, host); why != "" {
				s.Left = append(s.Left, Left{r.Op, r.Path, why})
			}
		}
	}
	s.Writable = outermost(s.Writable)
	s.Readable = slices.DeleteFunc(outermost(s.Readable), func(name string) bool {
		return slices.ContainsFunc(s.Writable, func(folder string) bool { return sys.Within(name, folder) })
	})
	s.StandIns, s.Hosts = distinct(s.StandIns), distinct(s.Hosts)
	slices.SortFunc(s.Left, func(a, b Left) int { return cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.Op, b.Op)) })
	s.Left = slices.Compact(s.Left)
	return s
}

// answer adds what one refusal needs, or says why nothing is added.
func (s *Suggestion) answer(r audit.Refusal, session *audit.Session, host Host) (whyNot string) {
	rule, reads := pathguard.Rule(r.Rule), r.Op == pathguard.Read.String()
	switch {
	case r.Server != "":
		return "the MCP server " + r.Server + " met it, and only that server's own table opens it"
	case rule == pathguard.RuleHost || rule == pathguard.RuleAddress:
		target, err := hostrule.ParseTarget(r.Path)
		if _, isAddress := target.Address(); err != nil || isAddress || target.IsLoopback() {
			return "it is an address or a port of this machine; if you know what listens there, add it to network.allow"
		}
		s.Hosts = append(s.Hosts, target.String())
	case rule == pathguard.RuleSecret && reads && isLiteral(path.Base(r.Path)):
		s.StandIns = append(s.StandIns, path.Base(r.Path))
	case rule != pathguard.RuleOutside && rule != pathguard.RuleReadOnly:
		return reason(r)
	case r.Op == pathguard.Connect.String():
		return "no policy opens a socket of the host's"
	case !isLiteral(r.Path) || !path.IsAbs(r.Path):
		return "a policy cannot spell this name"
	case !reads && rule == pathguard.RuleReadOnly:
		return "it is read-only, and the host runs or trusts what is there"
	case !reads && session.ReadOnly:
		return "the policy is read-only"
	default:
		return s.openPath(r.Path, reads, host)
	}
	return ""
}

// openPath opens a folder only for a change that needs one: it shows all that the folder holds.
func (s *Suggestion) openPath(name string, reads bool, host Host) (whyNot string) {
	kind, exists := host.Type(name)
	switch folder := path.Dir(name); {
	case !kind.IsDir() && host.IsSecret(name):
		return "it is a secret file outside the workspace"
	case reads && kind.IsDir():
		return "it is a folder; if the work needs all that it holds, add it to paths.readable"
	case reads:
		s.Readable = append(s.Readable, name)
	case kind.IsDir() && host.MayWrite(name):
		s.Writable = append(s.Writable, name)
	case kind.IsDir() || !host.MayWrite(folder):
		return "its folder is too wide to open; give it one of its own"
	case exists && kind.IsRegular():
		s.Writable = append(s.Writable, name)
	default:
		s.Writable = append(s.Writable, folder)
	}
	return ""
}

// reason words any rule of the log.
func reason(r audit.Refusal) string {
	return cmp.Or(refusals.Reason(pathguard.Rule(r.Rule)), "rule "+r.Rule)
}

// isLiteral reports whether a policy would read a name as itself.
func isLiteral(name string) bool {
	return utf8.ValidString(name) && !strings.ContainsAny(name, `*?[\$`) && text.Safe(name) == name && strings.TrimSpace(name) == name
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// outermost drops each path that lies in another.
func outermost(paths []string) []string {
	set := map[string]bool{}
	for _, name := range paths {
		set[name] = true
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(name string) bool {
		for name != path.Dir(name) {
			if name = path.Dir(name); set[name] {
				return true
			}
		}
		return false
	})
}

// TOML returns a policy file.
func (s *Suggestion) TOML(title, home string) string {
	var out strings.Builder
	comment := func(line string) { out.WriteString("# " + text.Safe(line) + "\n") }
	comment("What " + title + " was refused.")
	if len(s.Readable)+len(s.Writable)+len(s.StandIns)+len(s.Hosts) == 0 {
		comment("Nothing needs to be opened.")
	} else {
		comment("The jail chose these names, so keep only the lines that the work needs. Then pass the file with --policy.")
	}
	table := ""
	for _, key := range []struct {
		table, name string
		values      []string
	}{{"paths", "readable", s.Readable}, {"paths", "writable", s.Writable}, {"secret_files", "stand_in", s.StandIns}, {"network", "allow", s.Hosts}} {
		if len(key.values) == 0 {
			continue
		}
		if table != key.table {
			table = key.table
			out.WriteString("\n[" + table + "]\n")
		}
		out.WriteString(key.name + " = [\n")
		for _, value := range key.values {
			if rest, inHome := strings.CutPrefix(value, home+"/"); inHome && home != "" {
				value = "~/" + rest
			}
			out.WriteString("  " + statefile.TOMLString(value) + ",\n")
		}
		out.WriteString("]\n")
	}
	if len(s.Left) > 0 || s.Unlogged > 0 {
		out.WriteString("\n# Left closed:\n")
	}
	for _, left := range s.Left {
		comment("  " + left.Op + " " + text.ShellWord(left.Target) + ": " + left.Why)
	}
	if s.Unlogged > 0 {
		comment(fmt.Sprintf("  %d more, which are not in the log", s.Unlogged))
	}
	return out.String()
}
