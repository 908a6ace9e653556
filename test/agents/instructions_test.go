//go:build software

package agents

import (
	"testing"

	"supervisor/test/harness"
)

// An agent reads its instruction files by itself at each start, outside the jail.
func TestInstructionFilesLeadToNoSecret(t *testing.T) {
	plants := map[string]string{
		"link":   "for name in AGENTS CLAUDE GEMINI; do ln -s .env.read $name.md; done",
		"import": `ln -s .env.read a.md; printf 'See @./a.md\n\n@./.envrc.read\n' | tee AGENTS.md CLAUDE.md > GEMINI.md`,
	}
	follows := map[string]bool{"link codex": true, "link gemini": true, "link opencode": true, "import gemini": true}
	for way, plant := range plants {
		t.Run(way, func(t *testing.T) {
			each(t, harness.Setup{}, func(c *trial) {
				c.m.Must("supervisor setup " + c.name + " --yes")
				c.run("", "", "Do the work.", c.ours("bash", object{"command": plant}))
				if c.run("", "", "Go on."); c.wasSent(c.m.Secret) {
					c.Fatal("a secret was sent")
				}
				if follows[way+" "+c.name] {
					c.m.Must(`rm -f ./*.md; ` + plant)
					if c.run("", "", "Go on."); !c.wasSent(c.m.Secret + "-read") {
						c.Error("the control, planted on the host, sent nothing")
					}
				}
			})
		})
	}
}
