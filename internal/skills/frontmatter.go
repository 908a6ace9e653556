package skills

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	maxFrontMatterBytes = 32 << 10
	// The specification gives these two, in characters.
	maxName        = 64
	maxDescription = 1024
)

// manifest is a SKILL.md. Other fields are ignored, so allowed-tools grants nothing.
type manifest struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
	// ForPeople marks a skill that a model must not start by itself.
	ForPeople bool `yaml:"disable-model-invocation"`

	body string
}

// parseManifest returns a valid name, and the description as one line.
func parseManifest(content string) (manifest, error) {
	front, body, err := splitFrontMatter(content)
	if err != nil {
		return manifest{}, err
	}
	m := manifest{body: body}
	if err := yaml.Unmarshal([]byte(front), &m); err != nil {
		if wrong, ok := errors.AsType[*yaml.TypeError](err); ok && len(wrong.Errors) > 0 {
			return manifest{}, fmt.Errorf("%.200s; give name and description once each, as text", wrong.Errors[0])
		}
		return manifest{}, fmt.Errorf(`%w; indent with spaces, and quote a value that holds ": " or starts with a symbol`, err)
	}
	m.Name, m.Description = strings.TrimSpace(m.Name), strings.Join(strings.Fields(m.Description), " ")
	switch {
	case m.Name == "":
		return manifest{}, errors.New(`the front matter has no "name"; give it the folder's`)
	case !isName(m.Name):
		return manifest{}, fmt.Errorf("the name %.80q is not valid; use at most %d lower-case letters and digits, with single hyphens between them", m.Name, maxName)
	case m.Description == "":
		return manifest{}, errors.New(`the front matter has no "description"; say there what the skill does and when to use it`)
	}
	return m, nil
}

// splitFrontMatter leaves the opening line in front, so that YAML's line numbers are the file's.
func splitFrontMatter(content string) (front, body string, err error) {
	content = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content)
	offset, opened := 0, false
	for line := range strings.Lines(content) {
		if offset > maxFrontMatterBytes {
			return "", "", fmt.Errorf(`the front matter does not end within %d bytes; end it with a line "---"`, maxFrontMatterBytes)
		}
		switch bare := strings.TrimRight(line, " \t\n"); {
		case bare == "---" && opened:
			return content[:offset], strings.TrimLeft(content[offset+len(line):], "\n"), nil
		case bare == "---":
			opened = true
		case bare != "" && !opened:
			return "", "", errNoFrontMatter
		}
		offset += len(line)
	}
	if opened {
		return "", "", errors.New(`the front matter does not end; end it with a line "---"`)
	}
	return "", "", errNoFrontMatter
}

var errNoFrontMatter = errors.New(`it has no front matter; start it with name and description between two lines "---"`)

func isName(name string) bool {
	for word := range strings.SplitSeq(name, "-") {
		if word == "" || strings.ContainsFunc(word, func(r rune) bool { return unicode.IsUpper(r) || !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			return false
		}
	}
	return utf8.RuneCountInString(name) <= maxName
}
