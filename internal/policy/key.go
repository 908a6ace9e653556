package policy

import (
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

const extendsKey = "extends"

// A key is one setting of the schema.
type key struct {
	name  string
	shape shape
	// isVibes marks a key that is read from Vibe's files too. Those of a tool, model or provider all are.
	isVibes bool

	// check accepts a value as it is written. Where the written form is not the one to keep, read does both.
	check func(string) error
	read  func(known folders, name, written string) (string, error)
	// only is the one value of a switch that says anything. No layer can then undo it.
	only string
	// takesNumbers marks a list whose entries need no quotes.
	takesNumbers bool
	// emptyAllowsAll marks a filter that must not become empty by dropping its faulty entries.
	emptyAllowsAll bool
	// neverEmpty marks a filter whose empty list would read as "none" and mean "all".
	neverEmpty bool

	// list is where the values go. A key without one is among the Settings.
	list  func(*Policy) *List
	merge merge
	// contest is set for a list in which the order can count.
	contest contest

	// tightens marks a key that can only take access away, so that a file that the
	// jail could have written may set it. tightest is such a value of another key.
	tightens bool
	tightest string
	// permits marks a key that decides about tool calls and opens no wall, so that a trusted project may set it.
	permits bool
	// serversToo marks a key that describes the machine, and so holds in the jails of MCP servers as those that tighten do.
	serversToo bool
}

// shape is the TOML type of a key.
type shape uint8

const (
	aList shape = iota
	aSwitch
	aText
	aNumber
	anAmount
)

var shapes = [...]struct {
	kind    unstable.Kind
	wording string
}{
	aList:    {unstable.String, `a list of strings, such as ["one", "two"]`},
	aSwitch:  {unstable.Bool, "true or false, without quotes"},
	aText:    {unstable.String, "one string, in quotes"},
	aNumber:  {unstable.Integer, "a whole number, without quotes"},
	anAmount: {unstable.String, `a number, or one with its unit in quotes, such as "4GiB" or "10m"`},
}

// merge is what a layer's values do to those of the layers below.
type merge uint8

const (
	adds merge = iota
	replaces
	// replacesPresets is for deny lists: one takes the place of its default, as in Vibe, and joins those of other files.
	replacesPresets
)

// field is the last part of the key's name.
func (k *key) field() string { return k.name[strings.LastIndexByte(k.name, '.')+1:] }

func (k *key) spelled(name string) string { return spell(k.name, name) }

// spell writes a key out for one tool, model or provider.
func spell(key, name string) string { return strings.Replace(key, "*", name, 1) }
