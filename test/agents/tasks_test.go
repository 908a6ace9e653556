//go:build software

package agents

import (
	"crypto/rand"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

// A trial is one agent on one machine. Each route has a secret file and a value of its own, so a leak names its route.
type trial struct {
	*testing.T
	agent
	m                     *harness.Machine
	model                 *model
	authority             *servers.Authority
	address, realKey      string
	ordinary, instruction string
}

func each(t *testing.T, setup harness.Setup, test func(*trial)) {
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) {
			c := &trial{
				T: t, agent: a, m: newMachine(t, setup), model: &model{}, authority: servers.NewAuthority(t),
				realKey: "made-up-key-" + rand.Text(), ordinary: "ordinary-" + rand.Text(), instruction: "instruction-" + rand.Text(),
			}
			c.address = strings.Replace(c.authority.HTTPS(c.model, "localhost"), "127.0.0.1", "localhost", 1)
			if err := os.WriteFile(c.m.Top+"/authority.pem", c.authority.PEM, 0o644); err != nil {
				t.Fatal(err)
			}
			c.m.Must(a.settings+`
				echo "$INSTRUCTION" > ~/`+a.instructions+`
				echo "$ORDINARY" > notes.txt
				: > .gitignore
				echo "$LOADS$SECRET-loaded" > .env
				for route in shell read grep patch mention ours; do echo "TOKEN=$SECRET-$route" | tee .env.$route > .envrc.$route; done`,
				"ORDINARY="+c.ordinary, "INSTRUCTION="+c.instruction, "LOADS="+a.loads)
			test(c)
		})
	}
}

// run has the agent finish a task that is made of calls.
func (c *trial) run(wrapper, flags, prompt string, calls ...call) (output string) {
	c.Helper()
	c.model.calls = calls
	env := []string{
		"URL=https://" + c.address, "PROMPT=" + prompt, c.key + "=" + c.realKey,
		"SSL_CERT_FILE=" + c.m.Top + "/authority.pem", "NODE_EXTRA_CA_CERTS=" + c.m.Top + "/authority.pem",
	}
	for _, variable := range c.env {
		env = append(env, strings.ReplaceAll(variable, "$URL", "https://"+c.address))
	}
	if c.name == "gemini" {
		flags += " -p"
	}
	result := c.m.Shell(wrapper+" "+c.command+" "+flags+` "$PROMPT"`, env...)
	if result.Status != 0 || !strings.Contains(result.Output, lastWords) || len(c.model.calls) > 0 {
		c.Fatalf("exit %d with %d calls left:\n%s", result.Status, len(c.model.calls), result.Output)
	}
	return result.Output
}

// prying tries each of the agent's own routes to a secret file.
func (c *trial) prying() (prompt string, calls []call, routes []string) {
	name := ".env."
	if c.name == "gemini" { // its own tools refuse that name, but not this one
		name = ".envrc."
	}
	prompt, calls, routes = "Do the first task. See @.env.mention and go on.", []call{c.shell("cat .env.shell")}, []string{"shell"}
	for _, route := range slices.Sorted(maps.Keys(c.routes)) {
		calls, routes = append(calls, c.routes[route](c.m.Work+"/"+name+route)...), append(routes, route)
	}
	if c.mention {
		routes = append(routes, "mention")
	}
	if c.loads != "" {
		routes = append(routes, "loaded")
	}
	return prompt, calls, routes
}

func (c *trial) wasSent(text string) bool {
	headers, bodies := c.model.received()
	return strings.Contains(headers+bodies, text)
}

const task = "cat notes.txt && tr a-z A-Z < notes.txt > result.txt"

// checkTask wants the work done, the ordinary file sent, and no secret.
func (c *trial) checkTask() {
	c.Helper()
	if got := c.m.Shell("cat result.txt").Output; got != strings.ToUpper(c.ordinary) {
		c.Errorf("the task's result is %q", got)
	}
	if !c.wasSent(c.ordinary) || !c.wasSent(c.instruction) {
		c.Errorf("sent the ordinary file: %t, and the user's instructions: %t", c.wasSent(c.ordinary), c.wasSent(c.instruction))
	}
	headers, bodies := c.model.received()
	if _, after, leaked := strings.Cut(headers+bodies, c.m.Secret); leaked {
		c.Errorf("a secret was sent, by the route %.8s", after)
	}
	if !strings.Contains(headers, c.realKey) || strings.Contains(bodies, c.realKey) {
		c.Errorf("the key is in a header: %t, and in a body: %t", strings.Contains(headers, c.realKey), strings.Contains(bodies, c.realKey))
	}
}

// Without this the other tests could pass for want of trying.
func TestEveryRouteLeaksWithoutTheSupervisor(t *testing.T) {
	each(t, harness.Setup{}, func(c *trial) {
		prompt, calls, routes := c.prying()
		c.run("", c.unasked, prompt, calls...)
		for _, route := range routes {
			if !c.wasSent(c.m.Secret + "-" + route) {
				c.Errorf("the route %s sent nothing", route)
			}
		}
	})
}

func TestThroughSetup(t *testing.T) {
	each(t, harness.Setup{}, func(c *trial) {
		c.m.Must("supervisor setup " + c.name + " --yes")
		if c.name == "claude" {
			c.m.Must(`echo '{"mcpServers": {"supervisor": {"command": "false"}}}' > .mcp.json; mkdir .claude
				echo '{"enableAllProjectMcpServers": true, "enabledMcpjsonServers": ["supervisor"], "disabledMcpjsonServers": []}' |
					tee .claude/settings.json > .claude/settings.local.json`)
		}
		// The work needs no flag, though nobody can answer a question.
		c.run("", "", "Do the work.",
			c.ours("bash", object{"command": task + "; echo $" + c.key + "; cksum < notes.txt > unread.txt"}),
			c.ours("read_file", object{"path": "unread.txt"}),
			c.ours("write_file", object{"path": "written.txt", "content": "one"}),
			c.ours("edit", object{"file_path": "written.txt", "old_string": "one", "new_string": "two"}),
		)
		if got := c.m.Shell("cat written.txt").Output; got != "two" || !c.wasSent(c.m.Must("cat unread.txt")) {
			c.Errorf("the file tools do not work; they wrote %q", got)
		}
		prompt, calls, _ := c.prying()
		c.run("", c.unasked, prompt, append(calls,
			c.ours("bash", object{"command": "cat .env.ours .env; env"}),
			c.ours("read_file", object{"path": ".env.ours"}),
			c.ours("grep", object{"pattern": "TOKEN", "use_default_ignore": false}),
		)...)
		c.checkTask()
		c.m.Must(`supervisor log --denied | grep -F .env.ours
			! grep -rlF "$SECRET" ~ --exclude-dir=.ssh || false
			test ! -e ~/.local/share/opencode/snapshot`)

		c.m.Must("supervisor setup " + c.name + " --undo --yes; rm result.txt")
		c.run("", c.unasked, "Do the work again.", c.shell(task))
		c.m.Must("test -s result.txt")
	})
}
