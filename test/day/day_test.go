//go:build software

// Package day_test lives through one working day: an ordinary user behind a company's proxy, a monorepo
// with a front end, an API and a worker, and an agent that works in one "supervisor serve" until it is killed.
package day_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

type args = client.Args

func TestMain(m *testing.M) {
	harness.Timeout = 20 * time.Minute
	harness.Main(m)
}

type day struct {
	// T is that of the step.
	*testing.T
	*harness.Machine
	*world
	agent *client.Conn
	// devServer is its process_id.
	devServer string
}

func TestAWorkingDay(t *testing.T) {
	d := &day{world: newWorld(t)}
	d.Machine = d.newLaptop(t)
	t.Cleanup(func() {
		if d.agent != nil {
			_ = d.agent.Close() // it may have been killed
			t.Logf("serve said:\n%s", d.said())
		}
	})
	for _, step := range []struct {
		name string
		live func()
	}{
		{"08:45 install", d.install},
		{"09:00 new worktree", d.newWorktree},
		{"09:02 servers start", d.serversStart},
		{"09:10 install dependencies", d.installDependencies},
		{"09:40 explore", d.explore},
		{"10:30 dev server", d.startDevServer},
		{"11:15 tests", d.runTests},
		{"13:00 changes underneath", d.changeThings},
		{"14:00 a hostile comment", d.obeyAComment},
		{"15:00 commit and rebase", d.commitAndRebase},
		{"16:00 push", d.push},
		{"17:00 crash", d.crash},
		{"17:30 CI", d.runInCI},
	} {
		t.Run(step.name, func(t *testing.T) {
			d.T = t
			step.live()
		})
	}
}

// flags are those of every start on the laptop.
const flags = " --policy ~/dotfiles/shop.toml --add-dir ../protos "

func (d *day) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// terminal runs a script that has to succeed, outside the jail.
func (d *day) terminal(script string, env ...string) string {
	d.Helper()
	result := d.Shell("set -e\n"+script, env...)
	if result.Status != 0 {
		d.Fatalf("exit %d from %s:\n%s", result.Status, script, result.Output)
	}
	return result.Output
}

func (d *day) startAgent() {
	d.Helper()
	var err error
	d.agent, err = client.Start(d.Command("bash", "-c", `exec supervisor serve --auto-approve`+flags+`2>> "$TOP/said"`))
	if err != nil {
		d.Fatal(err, d.said())
	}
}

// said returns the standard error of serve.
func (d *day) said() string {
	data, _ := os.ReadFile(d.Top + "/said")
	return string(data)
}

// outcome is a tool's result.
type outcome struct {
	text   string
	failed bool

	Stdout, Status, Limit string
	ReturnCode            int
	ProcessID             string `json:"process_id"`
}

// try calls a tool. No result of the day may hold a secret, or the mark that shows that one reached the jail.
func (d *day) try(tool string, with args) outcome {
	d.Helper()
	if d.agent == nil {
		d.Fatal("the agent has not started")
	}
	result, err := d.agent.Use(tool, with)
	d.must(err)
	o := outcome{text: result.Text()}
	if len(result.StructuredContent) > 0 {
		d.must(json.Unmarshal(result.StructuredContent, &o))
	}
	for _, part := range result.Content {
		if part.Type != "text" {
			o.text += "[" + part.Type + "]"
		}
	}
	o.failed = result.IsError || o.ReturnCode != 0
	harness.WantNo(d, o.text+string(result.StructuredContent), d.Secret, tokenStart, "[secret ", "PRIVATE KEY")
	return o
}

func (d *day) call(tool string, with args) outcome {
	d.Helper()
	o := d.try(tool, with)
	if o.failed {
		d.Errorf("%s %v: %s", tool, with, o.text)
	}
	return o
}

// refused returns the text of a call that has to fail.
func (d *day) refused(tool string, with args) string {
	d.Helper()
	o := d.try(tool, with)
	if !o.failed {
		d.Errorf("%s %v succeeded: %s", tool, with, o.text)
	}
	return o.text
}

func script(text string) args { return args{"command": "set -e\n" + text, "timeout_seconds": 600} }

// bash returns both streams of a script that has to succeed in the jail.
func (d *day) bash(text string) string {
	d.Helper()
	return strings.TrimRight(d.call("bash", script("exec 2>&1; "+text)).Stdout, "\n")
}

// answer wants one question to wait for each target, and no other. It returns them as the user reads them.
func (d *day) answer(word string, targets ...string) string {
	d.Helper()
	var waiting struct {
		Questions []struct {
			ID    string
			Needs []struct{ Target string }
		}
	}
	d.must(json.Unmarshal([]byte(d.terminal("supervisor approve --list --json")), &waiting))
	shown := d.terminal("supervisor approve --list")
	var asked []string
	for _, q := range waiting.Questions {
		var needs []string
		for _, need := range q.Needs {
			needs = append(needs, strings.TrimPrefix(need.Target, d.Work+"/"))
		}
		asked = append(asked, strings.Join(needs, " and "))
		d.terminal("supervisor approve " + q.ID + " " + word)
	}
	if got, want := strings.Join(asked, ", "), strings.Join(targets, ", "); got != want {
		d.Errorf("asked about %q, want %q:\n%s", got, want, shown)
	}
	return shown
}

func (d *day) wantNoQuestion() {
	d.Helper()
	d.answer("no")
}
