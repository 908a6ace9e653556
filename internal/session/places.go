package session

import "supervisor/internal/pathguard"

// IsTemporary reports whether the file that the call has written, at a real path, ends with the jail.
func (c *Call) IsTemporary(resolved string) bool {
	return !c.onHost && c.session.latest().refusals.advisor.Rules.Judge(pathguard.Write, resolved, pathguard.File).Zone() == pathguard.Private
}

// OwnPath returns where one of the supervisor's files lies, given its usual path in home.
func (s *Session) OwnPath(inHome string) string { return s.launcher.setting.Host.OwnPath(inHome) }

// Reaches reports whether the jail can see the host's file at an absolute path, or
// decide where that path leads. The file need not exist.
func (s *Session) Reaches(absolute string) bool {
	route, _ := pathguard.NewResolver().Follow(absolute) // it gives the real path of a missing file too
	verdict := s.latest().refusals.advisor.Rules.Judge(pathguard.Read, route.Real, pathguard.File)
	if verdict.Rule == pathguard.RuleHidden && len(route.Links) == 0 {
		return false
	}
	setting := s.launcher.setting
	return setting.Workspace.Reaches(setting.Host, absolute) || verdict.Effect != pathguard.Deny && verdict.Zone() != pathguard.Private
}
