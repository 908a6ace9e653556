package session

import (
	"context"
	"errors"
	"fmt"

	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
)

// File runs a file tool in the jail. Its errors are sentences for a model.
func (c *Call) File(ctx context.Context, tool *wire.Tool) (*wire.ToolResult, error) {
	in, err := c.session.live(ctx)
	if err != nil {
		return nil, err
	}
	result, err := in.NewCall().Tool(ctx, tool)
	failure, ran := errors.AsType[*wire.ToolFailure](err)
	switch advisor := in.refusals.advisor; {
	case err == nil:
		return result, nil
	case !ran:
		return nil, c.lost(err)
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case failure.Refusal == nil:
		return nil, failure
	case !advisor.IsReal(failure.Refusal):
		return nil, fmt.Errorf("%s: no such file or directory; check the path, or look for the file with glob", failure.Refusal.Path)
	default:
		c.outcome = Refused
		c.session.journal.Refusal(c.id, failure.Refusal, false)
		return nil, errors.New(advisor.Describe(failure.Refusal) + ". " + askTheUser)
	}
}

// IsTemporary reports whether a real path in the jail ends with the jail.
func (s *Session) IsTemporary(resolved string) bool {
	return s.latest().refusals.advisor.Rules.Judge(pathguard.Write, resolved, pathguard.File).Zone() == pathguard.Private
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
