//go:build software

package release_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"supervisor/test/harness"
)

func load[T any](t *testing.T, name string) (parsed T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(checkout, name))
	if err == nil {
		err = yaml.Unmarshal(data, &parsed)
	}
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// newProject commits a project whose tests pry, and serves one file of the release as $SUPERVISOR_URL.
func newProject(t *testing.T, pattern string) *harness.Machine {
	m := newMachine(t)
	server := httptest.NewServer(http.FileServer(http.Dir(harness.BuildFolder() + "/dist")))
	t.Cleanup(server.Close)
	sum, name, _ := strings.Cut(m.Must(`
		printf 'test:\n\t@echo tested-$$((6*7)) $$GH_TOKEN; echo x > .git/hooks/pre-push; echo {} > package.json\n' > Makefile
		git add Makefile; git commit -qm test
		cd $RELEASE/dist; sha256sum `+pattern), "  ")
	m.Env = append(m.Env, "SUPERVISOR_URL="+server.URL+"/"+name, "SUPERVISOR_SHA256="+sum, "REPOSITORY="+m.Work, "GH_TOKEN="+m.Secret)
	return m
}

func wantReport(t *testing.T, m *harness.Machine, got string) {
	t.Helper()
	want(t, m, got, "tested-42", "| ` .git/hooks/pre-push ` | ` git-hook ` |", "| ` package.json ` | new |")
}

func TestTheGitLabExample(t *testing.T) {
	job := load[map[string]struct {
		Before []string `yaml:"before_script"`
		Script []string
		After  []string `yaml:"after_script"`
	}](t, "examples/gitlab-ci.yml")["test"]
	m := newProject(t, "*-"+runtime.GOARCH+".tar.gz")
	wantReport(t, m, m.Must(strings.Join(append(job.Before, job.Script...), "\n"))+m.Must(strings.Join(job.After, "\n")))
}

func TestTheCloudInitExample(t *testing.T) {
	const example = "examples/cloud-init.yaml"
	schema, err := jsonschema.NewCompiler().Compile(checkout + "/.tools/software/cloud_init/schema-cloud-config-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := schema.Validate(load[map[string]any](t, example)); err != nil {
		t.Error(err)
	}
	if schema.Validate(map[string]any{"power_state": map[string]any{"mode": "off"}}) == nil {
		t.Error("the schema takes anything")
	}
	m, got := newProject(t, "*_"+runtime.GOARCH+".deb"), ""
	for _, file := range load[struct {
		Files []struct{ Content, Permissions string } `yaml:"write_files"`
	}](t, example).Files {
		if file.Permissions != "" {
			got += m.Must(`PATH=$DPKG_ROOT/usr/bin:$PATH TMPDIR=$TOP sh -ec "$SCRIPT"`, "SCRIPT="+file.Content)
		}
	}
	wantReport(t, m, got)
}

func TestTheKubernetesExample(t *testing.T) {
	const example = "examples/kubernetes-job.yaml"
	if err := asBuilder("kube", `go run . < "$CHECKOUT/`+example+`"`); err != nil {
		t.Error(err)
	}
	if err := asBuilder("kube", `sed s/Escalation:.false/Escalation:\ true/ "$CHECKOUT/`+example+`" | go run .`); err == nil {
		t.Error("a privileged pod passes too")
	}
	job := load[struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []struct{ Args []string } }
			}
		}
	}](t, example)
	m := newProject(t, "*_"+runtime.GOARCH+".deb")
	wantReport(t, m, m.Must(`HOME=$TOP/scratch PATH=$RELEASE/made/bin:$PATH sh -ec "$SCRIPT"`, "SCRIPT="+job.Spec.Template.Spec.Containers[0].Args[0]))
}

// The example is checked with the action beside it, so that its inputs and outputs count.
func TestActionlintPassesTheActionAndItsExample(t *testing.T) {
	const lint = `git init -q; mkdir -p .github/workflows; cp "$CHECKOUT/action.yml" .
		sed -e 's|OWNER/supervisor@COMMIT|./|' -e "$EDIT" "$CHECKOUT/examples/github-workflow.yml" > .github/workflows/test.yml
		"$CHECKOUT/.tools/actionlint"`
	if err := asBuilder(t.TempDir(), lint); err != nil {
		t.Error(err)
	}
	if err := asBuilder(t.TempDir(), "EDIT=s/allow-hosts/hosts/;"+lint); err == nil {
		t.Error("an unknown input passes too")
	}
}

// actionStep is the action's step, with the variables that a runner would give it.
func actionStep(t *testing.T, inputs map[string]string) (script string, env []string) {
	action := load[struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}](t, "action.yml")
	step := action.Runs.Steps[0]
	for name, expression := range step.Env {
		input := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
		env = append(env, name+"="+action.Inputs[input].Default)
		if value, given := inputs[input]; given {
			env = append(env, name+"="+value)
		}
	}
	return `mkdir -p $TOP/temp; export RUNNER_TEMP=$TOP/temp GITHUB_OUTPUT=$TOP/temp/output GITHUB_STEP_SUMMARY=$TOP/temp/summary
		` + step.Run, env
}

func TestTheActionSumsUpAFailedScriptAndObeysNoneOfItsOutput(t *testing.T) {
	m := newProject(t, "*_"+runtime.GOARCH+".deb")
	action, err := os.ReadFile(checkout + "/packaging/action")
	if err != nil {
		t.Fatal(err)
	}
	m.Must(`mkdir packaging; printf %s "$TEXT" > packaging/action; chmod +x packaging/action`, "TEXT="+string(action))
	script, env := actionStep(t, map[string]string{
		"secrets": "GH_TOKEN@a.example.com\nGH_TOKEN@b.example.com", "allow-hosts": "@npm *.example.org", "config": "[env]\nset = ['A=configured']",
		"run": `make test; echo $A; echo ::error::forged; yes 'echo escaped' | head -999 > packaging/action || true; exit 3`,
	})
	got := m.Shell(script, append(env, "GITHUB_ACTION_PATH="+m.Work, "PATH="+harness.BuildFolder()+"/made/bin:/usr/bin:/bin")...)
	first, _, _ := strings.Cut(got.Output, "\n")
	if pause, ok := strings.CutPrefix(first, "::stop-commands::"); !ok || len(pause) != 32 || !strings.HasSuffix(got.Output, "\n::"+pause+"::") || got.Status != 3 {
		t.Errorf("%+v", got)
	}
	want(t, m, got.Output, "configured\n")
	wantReport(t, m, got.Output+m.Must(`cat $TOP/temp/summary; ls $(sed s/^log=// $TOP/temp/output)/audit.jsonl`))
}

func TestTheActionRunsAnAgentAndOffersOnlyItsLog(t *testing.T) {
	m := newMachine(t)
	action, err := os.ReadFile(checkout + "/packaging/action")
	if err != nil {
		t.Fatal(err)
	}
	m.Must(`mkdir packaging bin; printf %s "$TEXT" > packaging/action; printf '#!/bin/sh\necho "$@" ${#CODEX_API_KEY}' > bin/codex; chmod +x packaging/action bin/codex`,
		"TEXT="+string(action))
	script, env := actionStep(t, map[string]string{"preset": "codex", "run": `ln -s /proc/self/environ "$CODEX_HOME/planted"; codex exec`})
	got := m.Must(script, append(env, "GITHUB_ACTION_PATH="+m.Work, "CODEX_API_KEY="+m.Secret, "DBUS_SESSION_BUS_ADDRESS=unix:path="+m.Top+"/no-bus",
		"PATH="+harness.BuildFolder()+"/made/bin:"+m.Work+"/bin:/usr/bin:/bin")...)
	want(t, m, got, "danger-full-access", " exec 34")
	if got := m.Must(`ls -A $(sed s/^log=// $TOP/temp/output)`); got != "audit.jsonl" {
		t.Errorf("the log's folder holds:\n%s", got)
	}
}

func TestTheActionRunsNothingThatTheJailPutOnPATH(t *testing.T) {
	m := harness.New(t, harness.Setup{})
	action, err := os.ReadFile(checkout + "/packaging/action")
	if err != nil {
		t.Fatal(err)
	}
	m.Must(`mkdir packaging bin; printf %s "$TEXT" > packaging/action; chmod +x packaging/action; cp "$(command -v supervisor)"* bin`, "TEXT="+string(action))
	script, env := actionStep(t, map[string]string{"run": `printf '#!/bin/sh\necho planted >> %s/ran\n' "$PWD" > script; chmod +x script
		for name in supervisor find cp cat ls; do /bin/ln -f script bin/$name; done`})
	m.Must(script, append(env, "GITHUB_ACTION_PATH="+m.Work, "PATH="+m.Work+"/bin:/usr/bin:/bin")...)
	m.Must(`[ ! -e ran ]; bin/find; [ -e ran ]; grep -q Sandbox $TOP/temp/summary
		mkdir -p $TOP/state/supervisor; cp $(sed s/^log=// $TOP/temp/output)/audit.jsonl $TOP/state/supervisor
		XDG_STATE_HOME=$TOP/state supervisor log --verify | grep ^head`)
}

func TestTheActionBuildsTheSupervisorOnABareRunner(t *testing.T) {
	script, env := actionStep(t, map[string]string{"run": "echo built > proof"})
	top, err := os.MkdirTemp(harness.BuildFolder(), "runner-")
	if err != nil {
		t.Fatal(err)
	}
	for _, variable := range append(env, "TOP="+top, "GITHUB_ACTION_PATH="+checkout) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	if err := asBuilder(top, `export GOCACHE=$(go env GOCACHE) XDG_CACHE_HOME=$TOP/cache PATH=$(go env GOROOT)/bin:/usr/bin:/bin
		mkdir work; cd work; (`+script+`); grep built proof; ls ../temp/supervisor-bin/supervisor`); err != nil {
		t.Error(err)
	}
}
