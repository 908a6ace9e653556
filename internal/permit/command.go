package permit

import (
	"slices"
	"strings"

	"supervisor/internal/approval"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/shell"
	"supervisor/internal/text"
)

// maxNeeds is as many as a person can review. Beyond it, the question is about the whole text.
const maxNeeds = 16

// Command decides a call of bash or process_start. Both go by bash's lists and grants.
func (r *Rules) Command(tool, text string, grants []policy.Grant) Decision {
	if tool != processTool {
		tool = bashTool
	}
	if d, hidden := r.hidden(tool); hidden {
		return d
	}
	base := r.shellPermission(tool, grants)
	if base.Verdict == Deny {
		return base
	}
	if strings.TrimSpace(text) == "" {
		return Decision{Reason: "the command is empty", Remedy: "give a command"}
	}

	script := shell.Parse(text)
	s := survey{programs: &r.programs, rules: r.shells[tool]}
	s.paths.addGuessed(script, text)
	findings := s.script(script, 0)
	if s.refusal != nil {
		return *s.refusal
	}
	if s.cutShort {
		s.paths.addWrite("")
		if script.Opaque == "" {
			script.Opaque = "more nested commands than can be checked"
		}
	}

	c := call{rules: r, text: text, base: base, grants: grants}
	d := c.decide(script, findings)
	d.Words, d.Writes = s.paths.words, s.paths.writes
	return d
}

// shellPermission is the stricter of bash's permission and process_start's own, if it has one. A preset's "ask" is none.
func (r *Rules) shellPermission(tool string, grants []policy.Grant) Decision {
	d := r.byPermission(bashTool, grants)
	if own := r.calls.Tools[tool].Permission; tool == bashTool || own.Value == "" || (own.Preset && own.Value == policy.Ask) {
		return d
	}
	own := r.byPermission(tool, grants)
	granted := own.Verdict == Ask && slices.Contains(grants, policy.Grant{Tool: bashTool, Kind: policy.GrantTool})
	if own.Verdict < d.Verdict && !granted {
		return own
	}
	return d
}

// call is a command that no list denies.
type call struct {
	rules *Rules
	text  string
	// base is the decision by permission alone.
	base   Decision
	grants []policy.Grant
}

func (c *call) decide(script shell.Script, findings []finding) Decision {
	switch {
	case c.rules.autoApproves():
		origin := c.rules.calls.AutoApprove.Origin
		return c.unrestrained(Decision{Verdict: Allow, Reason: "commands run without a question " + cite("auto-approve", origin), Origin: origin})
	case slices.Contains(c.grants, exact(c.text)):
		return c.unrestrained(Decision{Verdict: Allow, Reason: "a person allowed this exact command"})
	case script.Opaque != "":
		return c.askWhole("it has "+script.Opaque+", so no list can vouch for it (rule shell-syntax)", findings)
	}

	allowed, asked, parts := c.parts(script, findings)
	switch {
	case len(asked) > maxNeeds:
		return c.askWhole("it has too many commands that need approval to list them "+c.permissionRule(), findings)
	case len(asked) == 0:
		allowed.Script, allowed.Restraint = parts.restrain(c.text)
		return allowed
	}
	d, granted := join(asked), *c
	if slices.ContainsFunc(d.Needs, func(need approval.Need) bool { return need.Grant == exact(c.text) }) {
		d.Needs = []approval.Need{{Grant: exact(c.text), Reason: d.Reason}}
		return c.unrestrained(d)
	}
	// A grant for one command can cover another that would have been restrained.
	granted.grants = slices.Clone(c.grants)
	for _, need := range d.Needs {
		granted.grants = append(granted.grants, need.Grant)
	}
	_, _, parts = granted.parts(script, findings)
	d.Script, d.Restraint = parts.restrain(c.text)
	return d
}

// parts decides each simple command. It returns the first that is allowed, and one question for each grant that is lacking.
func (c *call) parts(script shell.Script, findings []finding) (allowed Decision, asked []Decision, parts tally) {
	allowed = Decision{Verdict: Allow, Reason: "it runs no command"}
	count := 0
	for i := 0; i < len(script.Commands) && len(asked) <= maxNeeds; i++ {
		command := &script.Commands[i]
		if len(command.Words) == 0 {
			continue
		}
		d, readOnly := c.part(command, findings[i])
		parts.add(command, c.rules.programs.builtins[command.Words[0].Text], readOnly)
		if count++; count == 1 {
			allowed = d
		}
		if d.Verdict == Ask && !slices.ContainsFunc(asked, func(a Decision) bool { return a.Needs[0].Grant == d.Needs[0].Grant }) {
			asked = append(asked, d)
		}
	}
	if count > 1 && c.base.Verdict != Allow {
		allowed.Reason += ", and the other commands are allowed too"
	}
	return allowed, asked, parts
}

func join(asked []Decision) Decision {
	d := asked[0]
	for _, other := range asked[1:] {
		d.Needs = append(d.Needs, other.Needs...)
		d.Reason += "; " + other.Reason
		if !strings.Contains(d.Remedy, other.Remedy) {
			d.Remedy += "; " + other.Remedy
		}
	}
	return d
}

// part decides one simple command, and reports whether only a read-only entry allows it.
func (c *call) part(command *shell.Command, found finding) (d Decision, readOnly bool) {
	source := c.text[command.Start:command.End]
	d, readOnly = c.byLists(command, found)
	// A yes that let `git status` run one repository's programs does not free those of another.
	if slices.Contains(c.grants, exact(source)) && (!readOnly || !found.moved) {
		return Decision{Verdict: Allow, Reason: "a person allowed " + quote(source)}, false
	}
	return d, readOnly
}

// byLists is part without the grants for exact text.
func (c *call) byLists(command *shell.Command, found finding) (d Decision, readOnly bool) {
	source, words := c.text[command.Start:command.End], command.Words
	if entry := found.sensitive; entry != nil {
		return needs(exact(source), quote(source)+" "+sensitiveReason(entry), entry.Origin,
			"set tools.bash.sensitive_patterns to a list without "+quote(entry.Value)), false
	}
	if c.hasPrefixGrant(words) {
		return Decision{Verdict: Allow, Reason: "a person allowed commands that start like " + quote(source)}, false
	}
	allowance := c.rules.allowance(words)
	reader := allowance != nil && allowance.readOnly && !c.rules.programs.builtins[words[0].Text]
	switch {
	case slices.ContainsFunc(words, func(word shell.Word) bool { return word.Dynamic }):
		return needs(c.smallestGrant(command, found, reader),
			quote(source)+" has a word that is known only when it runs (rule shell-syntax)", "", "write its words out, in single quotes if need be"), false
	case c.base.Verdict == Allow:
		return c.base, false
	case reader && found.launches:
		return needs(exact(source), quote(source)+" runs another program "+c.permissionRule(), c.base.Origin, c.base.Remedy), false
	case allowance != nil:
		entry := allowance.entry
		reason := quote(source) + " matches " + quote(entry.Value) + " " + cite("tools.bash.allowlist", entry.Origin)
		return Decision{Verdict: Allow, Reason: reason, Origin: entry.Origin}, allowance.readOnly
	case found.interprets:
		return needs(exact(c.text), quote(source)+" runs the text that it is fed "+c.permissionRule(), c.base.Origin, c.base.Remedy), false
	}
	grant := c.smallestGrant(command, found, false)
	return needs(grant, quote(source)+" is not on the allowlist "+c.permissionRule(), c.base.Origin,
		"add "+quote(grant.Target)+" to tools.bash.allowlist, with the default entries that you want to keep"), false
}

func (c *call) hasPrefixGrant(words []shell.Word) bool {
	for _, grant := range c.grants {
		if grant.Tool != bashTool || grant.Kind != policy.GrantPrefix {
			continue
		}
		// Most grants are for another program, which shows without splitting them.
		if !strings.HasPrefix(grant.Target, words[0].Text) && !strings.ContainsAny(grant.Target, `'"\`) {
			continue
		}
		if prefix := shell.Split(grant.Target); len(prefix) > 0 && startsWith(words, prefix) {
			return true
		}
	}
	return false
}

// smallestGrant is a prefix, unless that would cover much more than the person saw: every
// subcommand, whatever a wrapper runs, or a reader without its restraint. Under smart-approve
// it never is, since a yes to one risky command would keep all its like from the classifier.
func (c *call) smallestGrant(command *shell.Command, found finding, reader bool) policy.Grant {
	words, source := command.Words, exact(c.text[command.Start:command.End])
	if c.rules.calls.SmartApprove.Origin != "" {
		return source
	}
	count := c.rules.programs.wordsToGrant(words)
	_, wraps := c.rules.programs.wrappers[baseName(words[0].Text)]
	if reader || count == 0 || count > len(words) || (count == 1 && (wraps || found.launches)) {
		return source
	}
	prefix := make([]string, count)
	for i, word := range words[:count] {
		if !word.Literal() || (i > 0 && isOption(word.Text)) {
			return source
		}
		prefix[i] = text.ShellWord(word.Text)
	}
	grant := policy.Grant{Tool: bashTool, Kind: policy.GrantPrefix, Target: strings.Join(prefix, " ")}
	if again := shell.Split(grant.Target); len(again) != count || !startsWith(words, again) {
		return source
	}
	return grant
}

func (c *call) askWhole(reason string, findings []finding) Decision {
	if i := slices.IndexFunc(findings, func(f finding) bool { return f.sensitive != nil }); i >= 0 {
		reason += ", and it " + sensitiveReason(findings[i].sensitive)
	}
	return c.unrestrained(needs(exact(c.text), reason, "", "write it as plain commands with literal words, or have a person approve it"))
}

func (c *call) unrestrained(d Decision) Decision {
	d.Script, d.Restraint = c.text, pathguard.RestrainNone
	return d
}

func (c *call) permissionRule() string { return cite("tools.bash.permission", c.base.Origin) }

func sensitiveReason(entry *policy.Entry) string {
	return "runs " + quote(entry.Value) + ", which always asks " + cite("tools.bash.sensitive_patterns", entry.Origin)
}

func exact(source string) policy.Grant {
	return policy.Grant{Tool: bashTool, Kind: policy.GrantExact, Target: source}
}

func needs(grant policy.Grant, reason, origin, remedy string) Decision {
	return Decision{Verdict: Ask, Reason: reason, Origin: origin, Remedy: remedy, Needs: []approval.Need{{Grant: grant, Reason: reason}}}
}
