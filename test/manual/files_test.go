package manual_test

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"
	"testing"

	"supervisor/internal/plugin/manifest"
	"supervisor/test/harness"
)

// shownHome is what the manual calls the reader's home.
const shownHome = "/home/me"

// newShop returns a machine whose project is ~/shop.
func newShop(t *testing.T) *harness.Machine {
	m := harness.New(t, harness.Setup{})
	m.Must(`mv "$TOP/work" ~/shop`)
	m.Work = m.Home + "/shop"
	// With this address, no example can find the keyring of whoever runs the tests.
	m.Env = append(m.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+m.Top+"/no-bus")
	return m
}

var namedFile = regexp.MustCompile(`^# (\S+\.toml)\n`)

// save writes a TOML block to the file that its first line names, or else to the user's config.
func save(m *harness.Machine, block excerpt) (file string) {
	file = "~/.config/supervisor/config.toml"
	if named := namedFile.FindStringSubmatch(block.text); named != nil {
		file = named[1]
	}
	m.Must(`FILE=${FILE/#\~/$HOME}; mkdir -p "$(dirname "$FILE")"; printf %s "$TEXT" > "$FILE"`,
		"FILE="+file, "TEXT="+strings.ReplaceAll(block.text, shownHome, m.Home))
	return file
}

// complaints returns all that the supervisor has to say against a TOML block, warnings too.
func complaints(t *testing.T, block excerpt) string {
	m, flags := newShop(t), ""
	file := save(m, block)
	if folder, name := path.Split(file); path.Base(folder) == "agents" {
		flags = "--agent " + strings.TrimSuffix(name, ".toml")
	}
	if !strings.HasPrefix(file, "~/") {
		m.Must("supervisor trust add --approve-widenings " + flags)
	}
	return m.Shell(`supervisor explain ` + flags + ` > /dev/null && supervisor trust list > /dev/null || echo "exit $?"`).Output
}

func TestPoliciesLoad(t *testing.T) {
	eachBlock(t, "toml", func(t *testing.T, block excerpt) {
		if said := complaints(t, block); said != "" {
			t.Errorf("%s: %s", block.place, said)
		}
	})
}

func TestAWrongPolicyIsNoticed(t *testing.T) {
	t.Parallel()
	for _, block := range parse("", []byte("    [paths]\n    readible = []\n\nAnd:\n\n```toml\n# ~/.config/supervisor/agents/a.toml\nread_only = 1\n```\n")).blocks[:2] {
		if block.language != "toml" || complaints(t, block) == "" {
			t.Errorf("no complaint about %q", block.text)
		}
	}
}

func TestJSONIsValid(t *testing.T) {
	eachBlock(t, "json", func(t *testing.T, block excerpt) {
		if !json.Valid([]byte(block.text)) {
			t.Fatalf("%s is not JSON", block.place)
		}
		if strings.Contains(block.text, `"manifestVersion"`) {
			if _, err := manifest.Parse([]byte(block.text), manifest.Context{}); err != nil {
				t.Errorf("%s: %v", block.place, err)
			}
		}
	})
}
