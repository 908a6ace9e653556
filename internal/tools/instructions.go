package tools

import "strings"

const questions = "Some calls need the user's approval. If a result says that a question is waiting, tell the user, " +
	"and make the same call again once they have answered."

const walls = `The walls:
- System folders and toolchains are read-only. The rest of the host, the user's real home included, is not there.
- /tmp and home are private and writable. All tools share them, and they end with this server.
- Secret files (.env, .env.*, .envrc) cannot be read or changed. Templates such as .env.example can.
- Git works, but hooks, most git config, and agent and editor settings (.claude, .vscode and the like) cannot be written.
- Loopback is the jail's own. Other hosts are reached through the proxy in HTTP_PROXY, and only those that the user allows.
- A variable with a credential holds a placeholder. Use it as you would the real one; it works only toward its own host.
A refusal names the rule and a remedy. Only the user can open a wall: tell them what you need, and do not look for a way around it.`

// Instructions tells a model where it works and what stops it.
func (b *Toolbox) Instructions() string {
	roots := b.session.Roots()
	lines := []string{"These tools work in a sandbox (the jail). The working directory is " + roots[0] + "; relative paths start there."}
	if len(roots) > 1 {
		lines = append(lines, "The workspace also has "+strings.Join(roots[1:], ", ")+".")
	}
	if b.session.IsReadOnly() {
		lines = append(lines, "The policy makes the workspace read-only.")
	} else {
		lines = append(lines, "The workspace can be read and written.")
	}
	own := strings.TrimSpace(strings.Join(append(lines, walls, questions, b.session.Calls().Instructions), "\n"))
	return strings.Join(append([]string{own}, b.instructions...), "\n\n")
}
