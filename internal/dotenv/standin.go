package dotenv

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	// mark is in the header and in each made-up text.
	mark = "stand-in"
	// Header is the first line of every stand-in.
	Header = "# This is a " + mark + " from supervisor: the keys of a secret file, without its values. It cannot be written back.\n"
	// madeUpLength is what libraries ask of a signing key.
	madeUpLength = 32
	maxNotes     = 5
)

// Sources are where a stand-in's values come from, in order of precedence. In a list, the last entry for a key counts.
type Sources struct {
	// Given are "KEY=VALUE".
	Given []string
	// PublicKeys are patterns of the keys that keep their real value.
	PublicKeys []string
	// Templates are the contents of files such as .env.example.
	Templates []string
	// Guesses are "PATTERN=VALUE", for keys in upper case.
	Guesses []string
}

// StandIn returns a file with the keys of content. Nothing else of content is in it, but for
// the values of public keys and the numbers of the lines that were not understood.
func StandIn(content string, from Sources) string {
	given, suggested := map[string]string{}, map[string]string{}
	for _, assignment := range from.Given {
		key, value, _ := strings.Cut(assignment, "=")
		given[key] = quote(value)
	}
	for _, template := range from.Templates {
		found, _ := entries(template)
		for _, e := range found {
			if strings.Trim(e.written, `"'`) != "" {
				suggested[e.key] = e.written
			}
		}
	}
	var out strings.Builder
	out.WriteString(Header)
	found, unclear := entries(content)
	for _, number := range unclear[:min(len(unclear), maxNotes)] {
		fmt.Fprintf(&out, "# Line %d of the real file is no plain KEY=VALUE, so keys after it may be missing. Quote its value, or make it a comment.\n", number)
	}
	for _, e := range found {
		value, isGiven := given[e.key]
		switch {
		case isGiven:
		case e.written != "" && slices.ContainsFunc(from.PublicKeys, func(pattern string) bool { return matches(pattern, e.key) }):
			value = e.written
		case suggested[e.key] != "":
			value = suggested[e.key]
		default:
			value = quote(guess(e.key, from.Guesses))
		}
		if e.exported {
			out.WriteString("export ")
		}
		out.WriteString(e.key + "=" + value + "\n")
	}
	return out.String()
}

func matches(pattern, key string) bool {
	ok, _ := path.Match(pattern, key) // the policy has checked the syntax
	return ok
}

func guess(key string, guesses []string) string {
	for _, each := range slices.Backward(guesses) {
		if pattern, value, _ := strings.Cut(each, "="); matches(pattern, strings.ToUpper(key)) {
			return value
		}
	}
	text := mark + "-" + strings.ToLower(key) + "-"
	return text + strings.Repeat("0", max(1, madeUpLength-len(text)))
}

// quote writes a value so that shells and dotenv readers agree on it, as far as they have a way in common.
func quote(value string) string {
	switch {
	case strings.Trim(value, lower+upper+digits+"_.-+/:@,%=") == "":
		return value
	case !strings.Contains(value, "'"):
		return "'" + value + "'"
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(value) + `"`
}

// Derives reports whether new content for a secret file was made from its stand-in, and not from what is stored.
// One line in common can be chance, as with PORT=3000, unless it bears the mark.
func Derives(content, standIn, stored string) bool {
	own := map[string]bool{}
	for line := range strings.Lines(standIn) {
		own[strings.TrimSpace(line)] = true
	}
	for line := range strings.Lines(normalize(stored)) {
		delete(own, strings.TrimSpace(line))
	}
	shared := 0
	for line := range strings.Lines(normalize(content)) {
		if !own[strings.TrimSpace(line)] {
			continue
		}
		if shared++; shared > 1 || strings.Contains(line, mark) {
			return true
		}
	}
	return false
}
