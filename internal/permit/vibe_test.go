package permit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"supervisor/internal/policy"
)

// Each number names a case of Vibe's behaviour. docs/permissions.md lists the outcomes that differ.
func TestVibesCommandCases(t *testing.T) {
	const readOnly, whole = "allow read-only", "ask whole"
	for _, c := range []struct {
		number     int
		config     option
		text, want string
	}{
		{1, nil, "git status", readOnly},
		{2, nil, "cat README.md", readOnly},
		{3, nil, "cat foo/bar.txt", readOnly},
		{4, nil, "pwd && whoami", readOnly},
		{5, nil, "vim file.txt", "deny"},
		{6, nil, "python", "deny"},
		{7, nil, "/usr/bin/python3", "deny"},
		{8, nil, "python script.py", "ask prefix(python script.py)"},
		{9, nil, "python3 < in.txt", whole},
		{10, nil, "python3 <<EOF\nprint(1)\nEOF", whole},
		{11, deny("bash", "vi"), "vi", "deny"},
		{12, deny("bash", "vi"), "vibe -p hello", "ask prefix(vibe)"},
		{13, deny("bash", "bash -i"), "bash -i extra", "deny"},
		{14, deny("bash", "bash -i"), "bash -init", whole},
		{15, allow("bash", "cat"), "catalog", "ask prefix(catalog)"},
		{16, nil, "/usr/bin/vim f", "deny"},
		{17, deny("bash", "rm -rf"), "rm -fr d", "deny"},
		{19, nil, "echo $(vim f)", "deny"},
		{20, nil, "exec vim f", "deny"},
		{21, nil, "eval 'vim f'", "deny"},
		{22, nil, "env vim f", "deny"},
		{23, nil, "npm install", "ask prefix(npm install)"},
		{24, nil, "docker compose up -d", "ask prefix(docker compose up)"},
		{25, nil, "npm install a && npm install b", "ask prefix(npm install)"},
		{26, nil, "echo hi && npm install a", "ask prefix(npm install)"},
		{27, nil, "git commit -m x", whole},
		{28, nil, "sudo apt install foo", whole},
		{29, allow("bash", "sudo"), "sudo ls", whole},
		{30, always, "sudo ls", whole},
		{31, always, "npm install", "allow free"},
		{32, always, "vim f", "deny"},
		{33, permission("bash", policy.Never), "ls", "deny"},
		{34, nil, "", "deny"},

		// Paths are for the walls.
		{35, nil, "cat /o/f", readOnly},
		{38, nil, "cd /o", readOnly},
		{39, nil, "mkdir /o/d", "ask prefix(mkdir)"},
		{41, nil, "rm -rf /o/d", "ask prefix(rm)"},
		{54, allow("bash", "vibe-path:directory_recursive:/o", "/o/*", "cat"), "cat /o/a/b", readOnly},
		{58, nil, "cat .env", readOnly},
		{61, nil, "grep -r x .", readOnly},

		{64, nil, "echo x > out.txt 2>&1", whole},
		{65, nil, "cat < in.txt", whole},
		{66, nil, "echo x 2>&1", readOnly},
		{67, nil, "echo x >/dev/null 2>&1", readOnly},
		{68, nil, "ls -la ./x 2>&1 | head -1", readOnly},
		{69, nil, "echo x >&out.txt", whole},
		{70, nil, "echo x >/dev/stdout", whole},
		{71, nil, "echo x >/dev/nullx", whole},
		{72, nil, "echo $HOME", "ask prefix(echo)"},
		{73, nil, "echo ===", "ask prefix(echo)"},
		{74, nil, "echo $(npm test)", "ask prefix(echo) prefix(npm test)"},
		{75, nil, "cat -n $FILE", whole},
		{76, nil, "git $SUB", whole},
		{77, nil, "LD_PRELOAD=/o/x.so ls", whole},
		{78, nil, "(PATH=/o; git status)", whole},
		{79, nil, "&&", whole},
		{80, always, "echo x > out.txt", whole},
		{81, nil, "find . -name '*.py'", readOnly},
		{82, nil, `find . -exec id \;`, whole},
		{82, nil, `find . -execdir id \;`, whole},
		{82, nil, `find . -ok id \;`, whole},
		{82, nil, `ls; find . -okdir id \;`, `ask exact(find . -okdir id \;)`},
		{83, nil, `find . -exec id \; && passwd root`, "deny"},
		{84, nil, "find . -delete", readOnly},
		{85, nil, "sort -o out in", readOnly},
		{86, nil, "sort -- --output=name", readOnly},
		{87, nil, "uniq in out", readOnly},
		{88, nil, "date -Iseconds", readOnly},
		{89, nil, "less +G in", readOnly},
		{90, nil, "less --cmd=x in", readOnly},
		{91, nil, "git status", readOnly},
		{92, nil, "git diff", readOnly},
		{93, nil, "git log", readOnly},
		{95, nil, "cd nested && git status", readOnly},
		{96, nil, "cd * && git status", readOnly},
		{132, autoApprove, "vim f", "deny"},
		{132, autoApprove, "sudo npm install > log", "allow free"},
		{136, nil, "npm install", "ask prefix(npm install)"},
	} {
		if got := outcome(decide(t, rules(t, c.config), c.text), c.text); got != c.want {
			t.Errorf("case %d, %q: got %s, want %s", c.number, c.text, got, c.want)
		}
	}
}

// Cases 18 and 133 depend on how a file is read.
func TestRulesFromAFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(file, []byte("enable_auto_approve = false\n[tools.bash]\ndenylist = ['rm -rf *']\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	pol, err := policy.Load(policy.Sources{UserConfig: file, AutoApprove: true})
	if err != nil {
		t.Fatal(err)
	}
	r, err := New(pol)
	if err != nil {
		t.Fatal(err)
	}
	if d := decide(t, r, "rm -rf d"); d.Verdict != Deny || d.Origin != file+":3" {
		t.Errorf("got %+v", d)
	}
	expect(t, r, "ask prefix(npm install)", "npm install")
}

func TestVibesGrantCases(t *testing.T) {
	for _, c := range []struct {
		number     int
		grant      policy.Grant
		text, want string
	}{
		{123, prefix("mkdir"), "mkdir other", "allow free"},
		{124, prefix("mkdir"), "npm install", "ask prefix(npm install)"},
		{125, prefix("rm"), "rm -rf /o/d", "allow free"},
		{126, exact("sudo apt install foo"), "sudo apt install bar", "ask whole"},
		{126, exact("sudo apt install foo"), "sudo apt install foo", "allow free"},
		{129, exact("git status"), "git status", "allow free"},
		{129, exact("git status"), "cd other && git status", "allow read-only"},
		{129, exact("git status"), "cd * && git status", "allow read-only"},
		{129, exact("cd other && git status"), "cd other && git status", "allow free"},
		{129, exact("git add ."), "cd other && git add .", "allow free"},
	} {
		if got := outcome(decide(t, rules(t), c.text, c.grant), c.text); got != c.want {
			t.Errorf("case %d, %q: got %s, want %s", c.number, c.text, got, c.want)
		}
	}
}

func TestVibesFileCases(t *testing.T) {
	never, plans := permission("write_file", policy.Never), allow("write_file", "/h/.vibe/plans/*")
	for _, c := range []struct {
		number     int
		config     []option
		tool, path string
		want       Verdict
	}{
		{97, nil, "read_file", "/w/a.py", Allow},
		{106, []option{deny("read_file", "*/secret*")}, "read_file", "/w/secret.key", Deny},
		{107, []option{permission("read_file", policy.Ask), allow("read_file", "*/.env")}, "read_file", "/w/.env", Allow},
		{108, []option{allow("read_file", "/w/a"), deny("read_file", "/w/a")}, "read_file", "/w/a", Deny},
		{109, []option{permission("read_file", policy.Ask), allow("read_file", "/o/*")}, "read_file", "/o/a/b", Ask},
		{110, []option{deny("read_file", "src/*")}, "read_file", "/w/src/a", Allow},
		{112, nil, "write_file", "/w/a.py", Ask},
		{113, nil, "edit", "/o/f", Ask},
		{114, nil, "write_file", "/tmp/.env", Allow},
		{114, []option{never}, "write_file", "/tmp/a", Deny},
		{114, []option{deny("write_file", "*.key")}, "write_file", "/tmp/a.key", Deny},
		{115, []option{never}, "write_file", "/o/f", Deny},
		{116, []option{never}, "write_file", "/w/.env", Deny},
		{117, []option{never, allow("write_file", "/w/docs/*")}, "write_file", "/w/docs/a.md", Allow},
		{130, []option{permission("edit", policy.Always)}, "edit", "/w/a.py", Allow},
		{132, []option{autoApprove}, "write_file", "/w/a.py", Allow},
		{132, []option{autoApprove, never}, "write_file", "/w/a.py", Deny},
		{132, []option{autoApprove, deny("read_file", "*/a.py")}, "read_file", "/w/a.py", Deny},
		{134, []option{never, plans}, "write_file", "/w/a.py", Deny},
		{135, []option{never, plans}, "write_file", "/h/.vibe/plans/p.md", Allow},
	} {
		d := rules(t, c.config...).File(c.tool, Target{c.path, strings.HasPrefix(c.path, "/tmp/")}, nil)
		if d.Verdict != c.want {
			t.Errorf("case %d: got %+v, want %s", c.number, d, c.want)
		}
	}
}

func TestVibesFilterCases(t *testing.T) {
	for _, c := range []struct {
		number int
		config []option
		tool   string
		want   bool
	}{
		{137, []option{enabled("bash", "read_file"), disabled("bash")}, "bash", false},
		{138, []option{enabled("BASH")}, "bash", true},
		{139, []option{disabled("*_file")}, "read_file", false},
		{140, []option{enabled("re:read")}, "read_file", false},
		{140, []option{enabled("re:READ|read_.*")}, "read_file", true},
		{141, []option{enabled()}, "edit", true},
	} {
		if got := rules(t, c.config...).Offers(c.tool); got != c.want {
			t.Errorf("case %d: offered is %v", c.number, got)
		}
	}
}

func TestTheGuidesExamples(t *testing.T) {
	r := rules(t, enabled("read_file", "skill"))
	if !r.Offers("read_file") || !r.Offers("skill") || r.Offers("bash") || r.Offers("fetch_server_get") {
		t.Error("enabled_tools offers the wrong tools")
	}
	if r = rules(t, disabled("bash")); r.Offers("bash") || !r.Offers("edit") {
		t.Error("disabled_tools offers the wrong tools")
	}

	r = rules(t, permission("read_file", policy.Always), permission("bash", policy.Ask), permission("write_file", policy.Never))
	if file := (Target{Path: "/w/a"}); r.File("read_file", file, nil).Verdict != Allow || r.File("write_file", file, nil).Verdict != Deny {
		t.Error("the permissions of the file tools do not hold")
	}
	expect(t, r, "allow read-only", "ls", "pwd", "cat a", "git status")
	expect(t, r, "ask", "pnpm test")

	r = rules(t, allow("bash", "git status", "pnpm test"), deny("bash", "rm -rf"))
	expect(t, r, "allow read-only", "git status -s")
	expect(t, r, "allow free", "pnpm test --watch=false")
	expect(t, r, "deny", "rm -rf build", "pnpm test && rm -rf build")
	expect(t, r, "ask", "ls", "vim f", "pnpm install", "rm a")

	r = rules(t, permission("fetch_server_get", policy.Always))
	if r.Other("fetch_server_get", nil).Verdict != Allow || r.Other("fetch_server_post", nil).Verdict != Ask {
		t.Error("the permission of an MCP tool does not hold")
	}
}
