package pathguard

import (
	"cmp"
	"strings"

	"supervisor/internal/sys"
	"supervisor/internal/tokenfile"
)

// Op is something done to a path.
type Op uint8

// The operations that the rules tell apart.
const (
	Write Op = iota
	Read
	Create
	Delete
	Move // away from the path
	Link // to the path, under a second name
	Chmod
	Connect
	Stage // in git
)

func (op Op) String() string {
	return [...]string{"write", "read", "create", "delete", "move", "link", "change the mode of", "connect to", "stage"}[op]
}

// Kind is the type of the object at a path.
type Kind uint8

// The kinds. File is a regular file; Special is a FIFO, socket or device.
const (
	File Kind = iota
	Dir
	Symlink
	Special
)

// Effect is the outcome of a verdict.
type Effect uint8

// The effects. The zero value refuses.
const (
	Deny  Effect = iota
	Allow        // on the real object
	// Filter shows the file without its tokens and keeps them through a write. A
	// file that holds none is used directly.
	Filter
	// Check is Filter, and a write goes to a private copy that must pass a check.
	Check
	// Copy refuses with EXDEV, so that mv and its kind copy and delete instead.
	Copy
	// Substitute gives a read a stand-in for a secret file. Only Explain returns it.
	Substitute
)

// Rule names a wall. The names appear in messages and in JSON output.
type Rule string

// The rules.
const (
	RuleOutside    Rule = "outside"
	RuleReadOnly   Rule = "read-only"
	RuleImage      Rule = "image"
	RuleHidden     Rule = "hidden"
	RuleSecret     Rule = "secret-file"
	RuleStandIn    Rule = "stand-in"
	RuleProtected  Rule = "protected"
	RuleGitHook    Rule = "git-hook"
	RuleGitConfig  Rule = "git-config"
	RuleGitPointer Rule = "git-pointer"
	RuleTokenFile  Rule = "token-file"
	RuleFollowed   Rule = "instruction-link"
	RuleImported   Rule = "imported-folder"
	RuleRootOnly   Rule = "root-only"
	RuleSetuid     Rule = "setuid"
	RuleHostSocket Rule = "host-socket"
	RuleWithdrawn  Rule = "withdrawn"
	RuleDenylist   Rule = "denylist"
	RuleUnasked    Rule = "read-only-command"
	// These are the network's. The path of their refusal is HOST:PORT.
	RuleHost       Rule = "host"
	RuleAddress    Rule = "private-address"
	RuleDeniedHost Rule = "denied-host"
	// RuleWorkspace, RulePrivate and RuleCache only allow; so does RuleReadOnly for a read.
	RuleWorkspace Rule = "workspace"
	RulePrivate   Rule = "private"
	RuleCache     Rule = "cache"
)

// Verdict is the rules' answer for one operation on one path.
type Verdict struct {
	Effect Effect
	Rule   Rule
	Origin string // where the rule is written; empty for a wall that is built in

	rules  *Rules
	at     position
	format tokenfile.Format
	// onlySecret marks a refusal that no other rule would have made.
	onlySecret bool
	// isExcepted marks a secret or protected name that only an opening lets through.
	isExcepted bool
	// isLent marks a refusal that an errand may get past.
	isLent bool
}

// Area returns the area of the judged path.
func (v Verdict) Area() Area { return *v.at.area }

// Zone returns the zone of the judged path.
func (v Verdict) Zone() Zone { return v.at.area.Zone }

func (v Verdict) with(effect Effect, rule Rule, origin string) Verdict {
	v.Effect, v.Rule, v.Origin = effect, rule, origin
	return v
}

// stagingPrefix starts the names under which the guard prepares a replacement.
// Such a file may hold tokens, so the jail may do nothing to one but delete it.
const stagingPrefix = ".supervisor-tmp-"

// Judge gives the verdict for an object of the given kind at a clean absolute
// path that holds no symbolic link above its last name.
//
// The checks have a fixed order, in which every refusal comes before the
// allowance that it overrides. So another deny rule never grants anything.
func (r *Rules) Judge(op Op, path string, kind Kind) Verdict {
	at, name := r.locate(path)
	isOnTheWay := op == Read && kind == Dir && at.areas != nil && at.areas.value.leadsOn && !at.area.Lent
	at.area = r.areaFor(&at, op, path, kind)
	v := Verdict{rules: r, at: at}
	zone, origin := at.area.Zone, at.area.Origin
	switch closed := r.mode.tool.Closed.Match(path); {
	case closed != nil:
		return v.with(Deny, RuleDenylist, closed.Origin)
	case at.area.Shared && op == Create && (at.anchors != nil || at.followed != nil || at.hidden != nil || at.protect != nil) && path != at.area.Path:
		// The host would find it there, and what the jail has made is open to it ever after.
		return v.with(Deny, RuleProtected, cmp.Or(at.protect, at.hidden, at.instructions(), &Anchor{}).Origin)
	case zone == Private && r.mode.restrains(op, at.area):
		return v.with(Deny, RuleUnasked, "")
	case zone == Private:
		return v.with(Allow, RulePrivate, origin)
	case zone == Outside && isOnTheWay:
		return v.with(Allow, RuleReadOnly, origin) // an empty folder on the way to an area
	case at.hidden != nil:
		return v.with(Deny, RuleHidden, at.hidden.Origin)
	case zone == Outside && sys.Within(path, Withdrawn):
		return v.with(Deny, RuleWithdrawn, "")
	case zone == Outside:
		return v.with(Deny, RuleOutside, origin)
	case at.area.Lent && r.made != nil && op != Chmod:
		v.isLent = true
		return v.with(Deny, RuleOutside, "")
	case zone == Device || zone == Proc:
		return v.with(judgeKernelFile(op, zone, path), RuleReadOnly, origin)
	case op != Read && at.area.OfImage:
		return v.with(Deny, RuleImage, "")
	case op != Read && ((zone != Root && zone != Cache) || at.area.Upper != ""):
		return v.with(Deny, RuleReadOnly, origin)
	case strings.HasPrefix(name, stagingPrefix) && op != Delete:
		return v.with(Deny, RuleHidden, "")
	case r.mode.restrains(op, at.area):
		return v.with(Deny, RuleUnasked, "")
	case at.protect != nil && op != Read && !r.opens(ProtectedWall, op, path, kind):
		return v.with(Deny, RuleProtected, at.protect.Origin)
	}
	if anchor := r.forgedImport(&at, op, path, kind); anchor != nil {
		return v.with(Deny, RuleImported, anchor.Origin)
	}
	v = r.judgeByName(v, op, name, kind)
	origin, isSecret := r.secret(at, path, name)
	if isSecret = isSecret && kind != Dir && v.Effect != Deny; isSecret && !r.opens(SecretWall, op, path, kind) {
		return v.asSecret(origin)
	}
	v.isExcepted = isSecret || at.protect != nil
	return v
}

func (v Verdict) asSecret(origin string) Verdict {
	v.onlySecret = v.Effect == Allow
	return v.with(Deny, RuleSecret, origin)
}

func (r *Rules) judgeByName(v Verdict, op Op, name string, kind Kind) Verdict {
	if special, ok := r.judgeSpecialFile(v, op, name, kind); ok {
		return special
	}
	switch at := v.at; {
	case op == Create && kind == Symlink && at.anchors != nil:
		// A link in place of a folder would put the names anchored beneath it elsewhere.
		return v.with(Deny, RuleProtected, "")
	case op == Create && ((kind == Symlink && at.trees != nil) || (kind != Dir && at.isHead)):
		return v.with(Deny, RuleGitPointer, "")
	case op == Create && kind == Symlink && at.followed != nil: // last, since this alone can be excused
		return v.with(Deny, RuleFollowed, cmp.Or(at.instructions(), &Anchor{}).Origin)
	case at.area.Zone == Root:
		return v.with(Allow, RuleWorkspace, at.area.Origin)
	case at.area.Zone == Cache:
		return v.with(Allow, RuleCache, at.area.Origin)
	default:
		return v.with(Allow, RuleReadOnly, at.area.Origin)
	}
}

func (r *Rules) secret(at position, path, name string) (origin string, ok bool) {
	if rule := r.mode.tool.Secret.Match(path); rule != nil {
		return rule.Origin, true
	}
	if at.anchors != nil && at.anchors.value[Secret] != nil {
		return at.anchors.value[Secret].Origin, true
	}
	if p := r.secretName(name); p != nil && at.packages != inPackage && at.area.Zone != Cache {
		return p.Origin, true
	}
	return "", false
}

// judgeKernelFile leaves devices and a process's own entries to the kernel's
// permissions. The rest of /proc configures the host, and uid 0 needs no
// capability to write there.
func judgeKernelFile(op Op, zone Zone, path string) Effect {
	_, ofProcess := procOwner(path)
	if op == Read || ofProcess || (op == Write && zone == Device) || (op == Chmod && strings.HasPrefix(path, "/dev/pts/")) {
		return Allow
	}
	return Deny
}

// judgeSpecialFile covers git's control files and the files that hold tokens.
func (r *Rules) judgeSpecialFile(v Verdict, op Op, name string, kind Kind) (Verdict, bool) {
	git := v.at.git
	if git.part == gitHook || (git.part == gitHooks && kind != Dir) {
		// rsync writes a sample as .NAME.sample.RANDOM first. No hook's name starts with a dot.
		isSample := kind == File && git.part == gitHook &&
			(strings.HasSuffix(name, ".sample") || (name[0] == '.' && strings.Contains(name, ".sample.")))
		switch {
		case op == Read || op == Delete || isSample:
			return v, false
		case op == Move:
			return v.with(Copy, RuleGitHook, ""), true
		}
		return v.with(Deny, RuleGitHook, ""), true
	}
	if kind == Dir || op == Delete {
		return v, false
	}
	if git.isRemote && op == Move {
		return v.with(Copy, RuleGitPointer, ""), true
	}
	if (git.isRemote && op != Read) || (kind == Symlink && op == Create && git != (gitPlace{})) {
		return v.with(Deny, RuleGitPointer, ""), true
	}

	switch git.part {
	case gitConfig, gitConfigLock:
		v = v.with(Check, RuleGitConfig, "")
		v.format = tokenfile.Git
	case gitDot, gitCommonDir, gitBackPointer, gitAlternates:
		if op == Read {
			return v, false
		}
		v = v.with(Check, RuleGitPointer, "")
	default:
		p, format := r.tokenFile(name)
		if p == nil && v.at.anchors != nil {
			if here := &v.at.anchors.value; here[GitTokens] != nil {
				p, format = &Pattern{Origin: here[GitTokens].Origin}, tokenfile.Git
			} else if here[LineTokens] != nil {
				p = &Pattern{Origin: here[LineTokens].Origin}
			}
		}
		if p == nil || v.at.packages == inPackage || v.Zone() == Cache {
			return v, false
		}
		v = v.with(Filter, RuleTokenFile, p.Origin)
		v.format = format
	}
	switch {
	case op == Link:
		// A second name would be an unguarded way to the same bytes, today's or later ones.
		v.Effect = Copy
	case kind != File && v.Effect == Filter:
		v.Effect = Allow
	case kind != File:
		v.Effect = Deny
	}
	return v, true
}

func (r *Rules) tokenFile(name string) (*Pattern, tokenfile.Format) {
	if p := r.gitTokenFiles.match(name); p != nil {
		return p, tokenfile.Git
	}
	return r.lineTokenFiles.match(name), tokenfile.Lines
}
