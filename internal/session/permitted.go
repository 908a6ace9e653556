package session

import (
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/approval"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/permit"
	"supervisor/internal/policy"
	"supervisor/internal/refusals"
)

// permitted is a command that may run, and all that a later question about it needs.
type permitted struct {
	permit.Decision
	tool, text string
	once       []policy.Grant
}

func (p *permitted) key() string { return keyOf(p.tool, p.text) }

func (p *permitted) question() *approval.Question {
	return &approval.Question{Tool: p.tool, Call: p.text, Key: p.key(), Carry: p.once}
}

// needToWrite is what lifts the restraint on a command.
func (p *permitted) needToWrite(target string) approval.Need {
	return approval.Need{
		Grant:  policy.Grant{Tool: plan.Shell, Kind: policy.GrantExact, Target: p.text},
		Reason: "it tried to change " + target + ", and " + refusals.Because(pathguard.RuleUnasked, ""),
	}
}

func (c *Call) permitCommand(ctx context.Context, command string) (*permitted, error) {
	g, p := &c.session.gate, &permitted{tool: c.tool, text: command}
	if g.desk.HasOnce() {
		c.takeOnce(p.key())
	}
	p.Decision, p.once = g.rules.Command(c.tool, command, c.grants()), c.once
	if g.judge != nil && p.Verdict != permit.Deny && p.Restraint != pathguard.RestrainNone {
		if key := p.key(); g.writers.has(func(writer string) bool { return writer == key }) {
			need := p.needToWrite("a file")
			p.Verdict, p.Reason, p.Needs, p.Script, p.Restraint = permit.Ask, need.Reason, append(p.Needs, need), command, pathguard.RestrainNone
		}
	}
	err := c.decided(p.Decision)
	if p.Verdict == permit.Ask {
		err = c.approve(ctx, p.Decision, p.question(), p.Writes)
		p.once = c.once
	}
	return p, err
}

// absolute makes a path of a model's absolute, and cleans nothing.
func (in *instance) absolute(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return in.plan.Home + name[1:]
	}
	return pathguard.AbsoluteFrom(in.plan.Workdir, name)
}

// probeWords finds the outside paths that a command names. Looking for a file or listing
// a folder is not trapped, so "ls" and "cp" would only say that such a path does not exist.
// It opens nothing: it can only lead to a question.
func (c *Call) probeWords(ctx context.Context, sh *shell) {
	const most = 16
	in, probed := sh.jail, 0
	for _, word := range sh.permitted.Words {
		if !strings.ContainsAny(word[:min(len(word), 1)], "/~") && !strings.Contains(word, "..") {
			continue
		}
		absolute := in.absolute(word)
		if wild := strings.IndexAny(absolute, "*?["); wild >= 0 {
			absolute = absolute[:strings.LastIndexByte(absolute[:wild], '/')+1]
		}
		zone := in.refusals.advisor.Rules.Judge(pathguard.Read, path.Clean(absolute), pathguard.File).Zone()
		if zone != pathguard.Outside && zone != pathguard.Private || unix.Access(in.refusals.advisor.Rules.HostPath(absolute), unix.F_OK) != nil {
			continue
		}
		if probed++; probed > most {
			return
		}
		found, err := in.NewCall().Tool(ctx, &wire.Tool{Mode: sh.mode, Locate: &wire.Locate{Op: pathguard.Read, Path: absolute, MustExist: true}})
		if err != nil || found.Location == nil {
			return
		}
		if r := found.Location.Refused; r != nil && !r.Lent && (r.Absent || r.Rule == pathguard.RuleOutside) {
			in.refusals.receive(sh.ID, r, 0)
		}
	}
}

// explain words the walls that a command has met, and asks for those that a person can open.
func (c *Call) explain(ctx context.Context, sh *shell) []string {
	lines, refused := sh.jail.refusals.take(sh.report)
	if len(lines) == 0 {
		return nil
	}
	g, p := &c.session.gate, sh.permitted
	q := p.question()
	q.Needs = slices.DeleteFunc(sh.jail.keeper.Needs(refused), func(need approval.Need) bool {
		// A program that looks for a file at each start is not asked about again.
		name, _, _ := strings.Cut(path.Base(need.Grant.Target), ":") // a host without its port
		return g.declined.has(func(no policy.Grant) bool { return no == need.Grant }) && !strings.Contains(p.text, name)
	})
	q.Needs = approval.Apart(q.Needs)
	if i := slices.IndexFunc(refused, func(r *pathguard.Refusal) bool { return r.Rule == pathguard.RuleUnasked }); i >= 0 {
		if g.judge != nil && len(q.Needs) == 0 {
			g.writers.add(q.Key)
			return append(lines, "Make the same call again, and smart-approve will review it as one that writes.")
		}
		q.Needs = append(q.Needs, p.needToWrite(refused[i].Path))
	}
	if len(q.Needs) == 0 || ctx.Err() != nil {
		return append(lines, askTheUser)
	}
	answer, said := c.ask(ctx, q)
	if answer != approval.No {
		said = "The user has now allowed this. Make the same " + p.tool + " call again."
	}
	return append(lines, said)
}
