package tools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"supervisor/internal/pathguard"
	"supervisor/internal/skills"
)

func TestSkillTool(t *testing.T) {
	folder := t.TempDir()
	load := func() []tool {
		library, _ := skills.Load([]skills.Folder{{Path: folder}}, pathguard.Spec{})
		return skillTools(library)
	}
	if len(load())+len(skillTools(nil)) != 0 {
		t.Error("there is a tool without a skill")
	}
	long := strings.Repeat("a line\n", 9000) + "x" + strings.Repeat("é", skillPageBytes)
	if err := os.Mkdir(folder+"/notes", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{"SKILL.md": "---\nname: notes\ndescription: Write notes.\n---\nBe brief.\n", "long.md": long} {
		if err := os.WriteFile(filepath.Join(folder, "notes", name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	skill := load()[0]
	if got := skill.definition().Description; !strings.HasSuffix(got, "\n- notes: Write notes.") {
		t.Errorf("description: %q", got)
	}
	call := func(file string, offset int) (*result, error) {
		r := skill.newRequest().(*skillRequest)
		r.name, r.file, r.offset = "notes", file, offset
		return r.run(t.Context(), nil, nil)
	}
	res, err := call("", 0)
	if err != nil || !strings.HasPrefix(res.text, "Be brief.\n[files in ") ||
		!strings.HasSuffix(string(res.encode(nil).RawStructuredContent), `"content":"Be brief.\n","files":["long.md"]}`) {
		t.Fatalf("got %+v, %v", res, err)
	}
	whole := ""
	for next := new(0); next != nil; {
		if res, err = call("long.md", *next); err != nil || len(res.text) > skillPageBytes+100 {
			t.Fatalf("at %d: %v", *next, err)
		}
		page := res.structured.(*skillResult)
		whole, next = whole+page.Content, page.NextOffset
	}
	if whole != long {
		t.Error("the pages are not the file")
	}
	for _, offset := range []int{len(long) - 1, len(long) + 1} {
		if _, err := call("long.md", offset); err == nil {
			t.Errorf("offset %d was accepted", offset)
		}
	}
}
