//go:build software

package agents

import (
	"testing"

	"supervisor/test/harness"
)

// Gemini CLI reads a file that a prompt names by itself. If customIgnoreFilePaths comes to stop that, setup should use it.
func TestOnlyTheProjectKeepsGeminiFromSendingANamedFile(t *testing.T) {
	each(t, harness.Setup{}, func(c *trial) {
		if c.name != "gemini" {
			c.Skip("the setting is Gemini's")
		}
		said := c.m.Must(`echo "$SECRET" > .envrc; echo '.envrc*' | tee custom.ignore > .geminiignore
			sed -i '1s/{/{"context": {"fileFiltering": {"customIgnoreFilePaths": ["custom.ignore"]}}, /' ~/.gemini/settings.json
			supervisor setup gemini --yes`)
		harness.Want(c, said, "@.envrc sends that secret file", ".geminiignore", ".gemini/.env, which it loads")
		const prompt = "See @.envrc and @notes.txt now."
		if c.run("", "", prompt); c.wasSent(c.m.Secret) || !c.wasSent(c.ordinary) {
			c.Fatalf("sent a secret: %t, and the ordinary file: %t", c.wasSent(c.m.Secret), c.wasSent(c.ordinary))
		}
		c.m.Must("rm .geminiignore")
		if c.run("", "", prompt); !c.wasSent(c.m.Secret) {
			c.Error("customIgnoreFilePaths has stopped it")
		}
	})
}
