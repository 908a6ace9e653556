package permit

import (
	"strings"
	"testing"

	"supervisor/internal/policy"
)

func TestGrantsAnswerAFileToolsQuestion(t *testing.T) {
	r := rules(t, permission("read_file", policy.Ask), deny("edit", "*.key"))
	for _, c := range []struct {
		tool, path string
		grant      policy.Grant
		want       Verdict
	}{
		{"edit", "/o/f", policy.Grant{Tool: "edit", Kind: policy.GrantTool}, Allow},
		{"edit", "/o/f", policy.Grant{Tool: "edit", Kind: policy.GrantWrite, Target: "/o/f"}, Allow},
		{"edit", "/o/f", policy.Grant{Tool: "edit", Kind: policy.GrantWriteFolder, Target: "/o"}, Allow},
		{"edit", "/oo/f", policy.Grant{Tool: "edit", Kind: policy.GrantWriteFolder, Target: "/o"}, Ask},
		{"edit", "/o/f", policy.Grant{Tool: "edit", Kind: policy.GrantRead, Target: "/o/f"}, Ask},
		{"edit", "/o/f", policy.Grant{Tool: "edit", Kind: policy.GrantReadFolder, Target: "/o"}, Ask},
		{"edit", "/o/f", policy.Grant{Tool: "bash", Kind: policy.GrantWrite, Target: "/o/f"}, Ask},
		{"edit", "/o/a.key", policy.Grant{Tool: "edit", Kind: policy.GrantWrite, Target: "/o/a.key"}, Deny},
		{"read_file", "/o/f", policy.Grant{Tool: "read_file", Kind: policy.GrantReadFolder, Target: "/o"}, Allow},
	} {
		if d := r.File(c.tool, Target{Path: c.path}, []policy.Grant{c.grant}); d.Verdict != c.want {
			t.Errorf("%+v: got %+v", c, d)
		}
	}
}

func TestAWholeToolsGrant(t *testing.T) {
	r := rules(t, permission("db_drop", policy.Never))
	for _, tool := range []string{"edit", "db_query"} {
		grants := []policy.Grant{r.Other(tool, nil).Needs[0].Grant}
		if !r.NeedsTarget(tool, nil) || r.NeedsTarget(tool, grants) || r.Other(tool, grants).Verdict != Allow {
			t.Errorf("%s: its need does not allow it", tool)
		}
	}
	if r.Other("db_drop", []policy.Grant{{Tool: "db_drop", Kind: policy.GrantTool}}).Verdict != Deny {
		t.Error("a grant beats never")
	}
}

func TestFilterSyntax(t *testing.T) {
	r := rules(t, disabled("Edit", "db_[!q]*", "a?c", "re:web_(get|get_all)", `b\*`, "re:fs_.*"))
	for tool, want := range map[string]bool{
		"edit": false, "editor": true, "db_drop": false, "db_query": true, "ABC": false, "web_get_all": false, "my_web_get": true,
		// A server chooses the names of its tools.
		"db_table/drop": false, "a/c": false, `b\c`: false, "fs_a": false, "fs_a\nb": false,
	} {
		if r.Offers(tool) != want || (r.Other(tool, nil).Verdict != Deny) != want {
			t.Errorf("%s: offered is not %v", tool, want)
		}
	}
}

func TestARuleThatWouldBeMisreadIsAnError(t *testing.T) {
	for _, config := range []option{disabled("re:(?!read).*"), disabled("re:x("), enabled("b["), deny("bash", "rm 'a"), deny("edit", "/a/["), deny("bash", "rm -r -r -r -r -r -r")} {
		if _, err := build(config); err == nil || !strings.HasPrefix(err.Error(), "config.toml:1: ") {
			t.Errorf("got %v", err)
		}
	}
	for _, pol := range []policy.Policy{
		{Wrappers: list("a b c")}, {Shells: list("sh c")}, {Shells: list("sh", "sh -c")}, {GrantWords: list("npm")}, {GrantWords: list("npm run 1")},
		{Synonyms: list("git push -f")}, {Synonyms: list("-f --force")}, {Synonyms: list("git -f push --force")},
	} {
		if _, err := New(&pol); err == nil || !strings.HasPrefix(err.Error(), "config.toml:") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnAddedReaderDoesNotBlindTheDenylist(t *testing.T) {
	pol, err := policy.Load(policy.Sources{AutoApprove: true})
	if err != nil {
		t.Fatal(err)
	}
	pol.ReadOnlyCommands = append(pol.ReadOnlyCommands, list("root")...)
	r, err := New(pol)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, r, "deny", "sudo -u other vim f", "sudo -u root vim f")
}
