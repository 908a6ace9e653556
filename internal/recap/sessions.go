// Package recap makes of the audit log what a person reviews after a run: the policy that
// its refusals ask for, the files that it changed, and a summary of both for a CI job.
//
// Every name here was chosen by the jail, and stays text in each form of output.
package recap

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/audit"
	"supervisor/internal/sys"
)

// All picks every session of a folder.
const All = "all"

// Pick returns the session whose name starts with wanted. With no name it returns the
// latest that worked in or around folder, and with All each of those.
func Pick(sessions []*audit.Session, wanted, folder string) ([]*audit.Session, error) {
	byFolder := wanted == "" || wanted == All
	picked := slices.DeleteFunc(slices.Clone(sessions), func(s *audit.Session) bool {
		if byFolder {
			isOwn := s.Command == "run" || s.Command == "serve"
			return (wanted == "" && !isOwn) || (!sys.Within(folder, s.Workdir) && !sys.Within(s.Workdir, folder))
		}
		return !strings.HasPrefix(s.ID, strings.ToLower(wanted))
	})
	switch {
	case wanted == All:
		return picked, nil
	case len(picked) == 0 && byFolder:
		return nil, errors.New("the log has no run in " + folder + `; go to its folder, or pass --session with a name from "supervisor log"`)
	case len(picked) == 0:
		return nil, fmt.Errorf(`--session %s: the log has no such session; its name is the word after the time in "supervisor log"`, wanted)
	case len(picked) > 1 && !byFolder:
		return nil, fmt.Errorf("--session %s: %d sessions start like that; give more of the name", wanted, len(picked))
	}
	return picked[len(picked)-1:], nil
}

// withServers adds the sessions of the MCP servers that some sessions started, each once.
func withServers(sessions []*audit.Session) (all []*audit.Session) {
	seen := map[*audit.Session]bool{}
	for _, s := range sessions {
		for _, one := range append([]*audit.Session{s}, s.Servers...) {
			if !seen[one] {
				all, seen[one] = append(all, one), true
			}
		}
	}
	return all
}

// Title names the sessions.
func Title(sessions []*audit.Session) string {
	if len(sessions) != 1 {
		return count(len(sessions), "session")
	}
	s := sessions[0]
	return fmt.Sprintf("session %.8s (%s in %s, %s)", s.ID, s.Command, s.Workdir, s.Started.Local().Format("2006-01-02 15:04"))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
