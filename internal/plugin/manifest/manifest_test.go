package manifest

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
)

func everyField(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/every-field.json")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// with returns a manifest that has the required fields and some more.
func with(more string) string { return `{"id":"p","name":"P","version":"1.0.0",` + more + `}` }

func versioned(version string) string { return `{"id":"p","name":"P","version":"` + version + `"}` }
func named(id string) string          { return `{"id":"` + id + `","name":"P","version":"1.0.0"}` }

func server(more string) string {
	return with(`"permissions":["mcp.start","network.access"],"mcp":[{"id":"s","command":"x","permissions":["mcp.start"],` + more + `}]`)
}

func padded(size int) string { return named("p") + strings.Repeat(" ", size-len(named("p"))) }

const (
	canRead = `"permissions":["workspace.read"]`
	starts  = `"permissions":["mcp.start"]`
	someKey = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
)

var someSignature = strings.Repeat("A", 86) + "=="

var valid = []string{
	named("p"), named("0"), named("A-b-"), named(strings.Repeat("a", 64)),
	versioned("0.0.0"), versioned("10.20.30-0a.1.x-y+001.b"),
	padded(MaxBytes), "\ufeff" + named("p") + "\r\n",
	with(`"manifestVersion":1.0,"sandbox":{}`),
	with(`"instructions":"` + strings.Repeat("x", MaxInstructions) + `"`),
	with(`"instructions":"` + strings.Repeat("x", MaxInstructions-3000) + strings.Repeat("é字😀", 1000) + `"`),
	with(`"permissions":["workspace.read","workspace.write","shell.execute","network.access","credentials.read","mcp.start","git.read","git.write","artifact.read","artifact.write"]`),
	with(`"contributions":[],"tools":[],"instructions":""`),
	with(`"contributions":["command","ui"],"commands":[{"id":"c","title":"T","prompt":"P"}]`),
	with(canRead + `,"tools":[{"id":"grep","target":"grep",` + canRead + `}]`),
	with(`"publisher":{"publicKey":"` + someKey + `"},"signature":"` + someSignature + `"`),
	server(`"hosts":["*.notes.invalid","localhost:8080"],"transport":"stdio"`),
}

// A refusal gives a manifest, the path of its first problem, and a part of the message.
type refusal struct{ manifest, path, says string }

// misshapen are those that the schema refuses too.
var misshapen = []refusal{
	{`[]`, "$", "an object"},
	{`{"name":"P","version":"1.0.0"}`, "$.id", "required"},
	{`{"id":"p","version":"1.0.0"}`, "$.name", "required"},
	{`{"id":"p","name":"P"}`, "$.version", "required"},
	{`{"ID":"p","name":"P","version":"1.0.0"}`, "$.ID", `did you mean "id"`},
	{`{"id":"p","name":" ","version":"1.0.0"}`, "$.name", "not blank"},
	{`{"id":"p","name":"P","version":1.0}`, "$.version", "semantic version"},
	{named(""), "$.id", "1 to 64"}, {named("-a"), "$.id", "starting with"}, {named("a_b"), "$.id", "hyphens"},
	{named("../a"), "$.id", "hyphens"}, {named("é"), "$.id", "hyphens"}, {named(`a\n`), "$.id", "hyphens"},
	{named(strings.Repeat("a", 65)), "$.id", "shorten it to 64"},
	{versioned("1.0"), "$.version", "1.0.0"}, {versioned("v1.0.0"), "$.version", "1.0.0"}, {versioned("01.0.0"), "$.version", "1.0.0"},
	{versioned("1.0.0-01"), "$.version", "1.0.0"}, {versioned("1.0.0+"), "$.version", "1.0.0"},
	{with(`"manifestVersion":2`), "$.manifestVersion", "the number 1"},
	{with(`"manifestVersion":"1"`), "$.manifestVersion", "the number 1"},
	{with(`"sandbox":{"mode":"native"}`), "$.sandbox.mode", `"declarative"`},
	{with(`"main":"index.js"`), "$.main", "unknown field"},
	{with(`"permissions":[],"Permissions":["shell.execute"]`), "$.Permissions", "unknown field"},
	{with(`"permiſſions":[]`), `$["permiſſions"]`, "unknown field"},
	{with(`"permissions":null`), "$.permissions", "a list"},
	{with(`"permissions":["Workspace.Read"]`), "$.permissions[0]", `did you mean "workspace.read"`},
	{with(`"permissions":["git.read","git.read"]`), "$.permissions[1]", "twice"},
	{with(`"instructions":"` + strings.Repeat("x", MaxInstructions+1) + `"`), "$.instructions", "shorten it to 40000"},
	{with(`"skills":[{"id":"s","instructions":"` + strings.Repeat("x", MaxInstructions+1) + `"}]`), "$.skills[0].instructions", "40000"},
	{with(`"commands":[{"id":"c","title":"T"}]`), "$.commands[0].prompt", "required"},
	{with(`"commands":[{"id":"c","title":"T","prompt":"P","autoSend":true}]`), "$.commands[0].autoSend", "unknown field"},
	{with(`"tools":[{"id":"t","target":"curl","permissions":[]}]`), "$.tools[0].target", "read_file"},
	{with(`"tools":[{"id":"t","target":"grep"}]`), "$.tools[0].permissions", "required"},
	{with(`"tools":[{"id":"t","target":"grep","inputSchema":{},` + canRead + `}]`), "$.tools[0].inputSchema", "no code or parameters"},
	{with(`"tools":[{"id":"t","target":"grep","tool":"bash",` + canRead + `}]`), "$.tools[0].tool", `same as "target"`},
	{with(`"ui":[{"type":"html"}]`), "$.ui[0].type", "key_value"},
	{with(`"ui":[{"type":"text","text":"x","script":"x"}]`), "$.ui[0].script", "no HTML"},
	{with(`"ui":[{"type":"command"}]`), "$.ui[0].command", "required"},
	{with(`"contributions":["hooks"]`), "$.contributions[0]", "not known"},
	{with(starts + `,"mcp":[{"id":"s","command":"x","permissions":[]}]`), "$.mcp[0].permissions", `exactly ["mcp.start"]`},
	{with(starts + `,"mcp":[{"id":"s","command":"x"}]`), "$.mcp[0].permissions", `exactly ["mcp.start"]`},
	{with(starts + `,"mcp":[{"id":"s","command":"x","permissions":["mcp.start","git.read"]}]`), "$.mcp[0].permissions[1]", `"mcp.start"`},
	{server(`"transport":"http"`), "$.mcp[0].transport", "stdio"},
	{server(`"args":["a\u0000"]`), "$.mcp[0].args[0]", "NUL"},
	{server(`"environment":[{"name":"A","value":"made-up-value"}]`), "$.mcp[0].environment[0].value", "configure"},
	{server(`"environment":{"A":"made-up-value"}`), "$.mcp[0].environment", "no values"},
	{server(`"environment":[{"name":"A=made-up-value"}]`), "$.mcp[0].environment[0].name", "variable's name"},
	{server(`"environment":[{"name":"A","secret":"true"}]`), "$.mcp[0].environment[0].secret", "true or false"},
	{with(`"signature":"abc"`), "$.signature", "64 bytes"},
	{with(`"signature":{"algorithm":"rsa","value":"` + someSignature + `"}`), "$.signature.algorithm", "ed25519"},
}

// unreadable are no JSON that we take.
var unreadable = []refusal{
	{"", "$", "empty"}, {"\xff\xfe{\x00", "$", "UTF-8"}, {padded(MaxBytes + 1), "$", "64 KiB"},
	{with(`"id":"q"`), "$.id", "twice"}, {with(`"\u0069d":"q"`), "$.id", "twice"},
	{server(`"command":"y"`), "$.mcp[0].command", "twice"},
	{named("p") + "{}", "$", "follows"}, {`{"id":"p",}`, "$", "comma"}, {`{"id":"p"`, "$", "ends too early"},
	{"{\"id\":\"a\nb\"}", "$.id", `line break as \n`}, {`{"id":"C:\Users"}`, "$.id", `backslash as \\`},
	{`{“id”:1}`, "$", "curly quote"}, {`{"id":"p"，"name":"n"}`, "$", "full-width comma"},
	{strings.Repeat("[", MaxBytes), "$" + strings.Repeat("[0]", maxNesting), "nesting"},
}

// inconsistent are those that only the validator can refuse.
var inconsistent = []refusal{
	{with(`"tools":[{"id":"t","target":"grep",` + canRead + `}]`), "$.tools[0].permissions[0]", "$.permissions"},
	{with(canRead + `,"tools":[{"id":"t","target":"bash",` + canRead + `}]`), "$.tools[0].permissions", `["shell.execute"]`},
	{with(canRead + `,"tools":[{"id":"t","target":"grep","permissions":[]}]`), "$.tools[0].permissions", `["workspace.read"]`},
	{with(`"permissions":["workspace.read","git.read"],"tools":[{"id":"t","target":"grep","permissions":["workspace.read","git.read"]}]`), "$.tools[0].permissions", "exactly"},
	{with(canRead + `,"tools":[{"id":"bash","target":"grep",` + canRead + `}]`), "$.tools[0].id", "another built-in"},
	{`{"id":"read","name":"P","version":"1.0.0",` + canRead + `,"tools":[{"id":"file","target":"grep",` + canRead + `}]}`, "$.tools[0].id", "read_file"},
	{with(`"skills":[{"id":"s","tools":["nothing"]}]`), "$.skills[0].tools[0]", "is no tool"},
	{with(`"skills":[{"id":"s",` + canRead + `}]`), "$.skills[0].permissions[0]", "root lacks"},
	{with(canRead + `,"skills":[{"id":"s","tools":["grep"],"permissions":[]}]`), "$.skills[0].tools[0]", "$.skills[0].permissions"},
	{with(canRead + `,"agents":[{"id":"a","tools":["bash"]}]`), "$.agents[0].tools[0]", "shell.execute"},
	{with(`"agents":[{"id":"a"},{"id":"A"}]`), "$.agents[1].id", "$.agents[0].id"},
	{with(`"ui":[{"type":"command","command":"c"}]`), "$.ui[0].command", "no command"},
	{with(`"ui":[{"type":"agent","agentId":"a"}]`), "$.ui[0].agentId", "no agent"},
	{with(`"ui":[{"type":"badge"}]`), "$.ui[0]", "some text"},
	{with(`"contributions":["ui"],"instructions":"x"`), "$.contributions", `"instructions"`},
	{with(`"mcp":[{"id":"s","command":"x",` + starts + `}]`), "$.mcp[0].permissions[0]", "root lacks"},
	{with(starts + `,"mcp":[{"id":"s","command":"x","hosts":["a.invalid"],` + starts + `}]`), "$.mcp[0].hosts", "network.access"},
	{server(`"hosts":["*"]`), "$.mcp[0].hosts[0]", ""}, {server(`"hosts":["localhost"]`), "$.mcp[0].hosts[0]", "port"},
	{server(`"environment":[{"name":"A"},{"name":"A"}]`), "$.mcp[0].environment[1].name", "twice"},
	{server(`"environment":[{"name":"PLUGIN_DATA"}]`), "$.mcp[0].environment[0].name", "set by the supervisor"},
	{server(`"environment":[{"name":"A","secret":true}]},{"id":"t","command":"x",` + starts + `,"environment":[{"name":"A"}]`), "$.mcp[1].environment[0].name", "same"},
	{with(`"signature":"` + someSignature + `"`), "$.signature", "publicKey"},
}

func TestValidManifests(t *testing.T) {
	for _, manifest := range valid {
		if _, err := Parse([]byte(manifest), Context{}); err != nil {
			t.Errorf("%.200s: %v", manifest, err)
		}
	}
}

func TestEachRefusalGivesThePathAndTheFix(t *testing.T) {
	for _, group := range [][]refusal{misshapen, unreadable, inconsistent} {
		for _, c := range group {
			m, err := Parse([]byte(c.manifest), Context{})
			problems, ok := errors.AsType[Problems](err)
			if m != nil || !ok || problems[0].Path != c.path || !strings.Contains(problems[0].Message, c.says) || strings.Contains(err.Error(), "made-up-value") {
				t.Errorf("%.200s:\n got %v\nwant %s: %s", c.manifest, err, c.path, c.says)
			}
		}
	}
}

func TestProblemsHaveLinesAndALimit(t *testing.T) {
	_, err := Parse([]byte("{\r\n\"id\": \"p\",\r\n\"name\": 1,\r\n\r\n\"version\": \"1\"}"), Context{})
	if got := err.Error(); !strings.HasPrefix(got, "plugin.json:3: $.name") || !strings.Contains(got, "\nplugin.json:5: $.version") {
		t.Error(got)
	}
	_, err = Parse([]byte(with(`"tools":[`+strings.Repeat("{},", 20_000)+`{}]`)), Context{})
	if problems, _ := errors.AsType[Problems](err); len(problems) != maxProblems {
		t.Errorf("%d problems", len(problems))
	}
}

func TestContextAddsRules(t *testing.T) {
	refuse := func(string) error { return errors.New("reserved") }
	for want, context := range map[string]Context{"": {Folder: "notes"}, "$.id": {Folder: "Notes"}, ".name: reserved": {CheckVariable: refuse}} {
		if _, err := Parse(everyField(t), context); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryFieldIsRead(t *testing.T) {
	reads := Permissions{WorkspaceRead}
	want := &Manifest{
		ID: "notes", Name: "Notes für Café 笔记", Version: "1.2.0-rc.1+build.5", Description: "Keeps the project's notes.",
		Permissions: Permissions{WorkspaceRead, ShellExecute, MCPStart, NetworkAccess}, Instructions: "Look in the notes first.",
		Tools:    []Alias{{"find", "grep", "Search the notes.", reads}},
		Skills:   []Profile{{"tidy", "Tidy", "Tidy up.", "Merge notes.", []string{"find", "bash"}, Permissions{WorkspaceRead, ShellExecute}}},
		Commands: []Command{{"sum", "Summarise", "", "Summarise the notes."}},
		Agents:   []Profile{{"reader", "reader", "", "Only read.", []string{"read_file", "grep"}, reads}},
		UI: []Widget{
			{ID: "intro", Kind: TextWidget, Title: "About", Text: "Plain words."}, {ID: "facts", Kind: KeyValueWidget, Items: []Item{{"Format", "Markdown"}}},
			{ID: "state", Kind: BadgeWidget, Text: "beta"}, {ID: "go", Kind: CommandWidget, Command: "sum"}, {ID: "ask", Kind: AgentWidget, Agent: "reader"},
		},
		MCP:       []Server{{"store", "", "node", []string{"server.js"}, []Variable{{"NOTES_TOKEN", "Token", "For the API.", true, true}}, []string{"api.notes.invalid:443"}}},
		Publisher: &Publisher{Name: "Example"},
	}
	if got, err := Parse(everyField(t), Context{}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%v\n got %+v\nwant %+v", err, got, want)
	}
}

// spellings each mean the same as the first of their group.
var spellings = [][]string{
	{`"tools":[{"id":"t","target":"grep",` + canRead + `}]`, `"tools":[{"id":"t","tool":"grep",` + canRead + `}]`, `"tools":[{"id":"t","builtin":"grep",` + canRead + `}]`},
	{`"agents":[{"id":"a","name":"N","instructions":"I","tools":["grep"],` + canRead + `}]`, `"agents":[{"id":"a","title":"N","systemPrompt":"I","allowedTools":["grep"]}]`},
	{`"mcp":[{"id":"s","command":"x",` + starts + `}]`, `"mcp":{"id":"s","command":"x",` + starts + `}`, `"mcp":{"s":{"type":"stdio","command":"x",` + starts + `}}`},
	{`"ui":[{"id":"ui-1","type":"key_value","items":[{"key":"K","value":"V"}]}]`, `"ui":[{"kind":"key_value","entries":[{"label":"K","value":"V"}]}]`, `"ui":[{"type":"key_value","items":{"K":"V"}}]`},
	{`"ui":[{"type":"badge","text":"B"}]`, `"ui":[{"type":"badge","label":"B"}]`},
	{`"ui":[{"type":"badge","title":"T","text":"B"}]`, `"ui":[{"type":"badge","label":"T","value":"B"}]`},
	{`"publisher":{"name":"N"}`, `"publisher":"N"`},
}

const spellingsNeed = `"permissions":["workspace.read","mcp.start"],`

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	for _, group := range spellings {
		want, _ := Parse([]byte(with(spellingsNeed+group[0])), Context{})
		for _, other := range group {
			if got, err := Parse([]byte(with(spellingsNeed+other)), Context{}); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %v\n got %+v\nwant %+v", other, err, got, want)
			}
		}
	}
}
