package audit

import (
	"strconv"
	"strings"

	"supervisor/internal/text"
)

const (
	maxCommand = 500
	// Masking a shorter secret would mask ordinary words, and so give it away.
	minSecret = 6
	masked    = "***"
)

// CommandText returns what may be logged of a shell command: the start of its
// first line, so no here-document, with the given secrets and whatever looks like
// a credential or a file's content masked. It cannot catch a secret that it was not
// given and that no name announces.
func CommandText(command string, secrets []string) string {
	command = strings.Trim(command, "\n")
	line, _, _ := strings.Cut(command, "\n")
	shown := prefix(line, maxCommand)

	// Each search reads on past the cut, which may fall inside a secret.
	hidden := make(mask, len(shown))
	for _, secret := range secrets {
		// A secret read from a file often ends in a newline that the command lacks.
		if trimmed := strings.TrimSpace(secret); len(trimmed) >= minSecret {
			secret = trimmed
		}
		if len(secret) >= minSecret {
			hidden.coverAll(command, secret)
			if strings.Contains(secret, "'") {
				quoted := text.ShellWord(secret)
				hidden.coverAll(command, quoted[1:len(quoted)-1])
			}
		}
	}
	hidden.coverUserInfo(line)
	hidden.coverNamedValues(line)
	hidden.coverContent(line)

	out := hidden.apply(shown)
	if left := len(command) - len(shown); left > 0 {
		out += " [+" + strconv.Itoa(left) + " bytes]"
	}
	return out
}

// ArgsText is CommandText for a program and its arguments.
func ArgsText(args, secrets []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = text.ShellWord(arg)
	}
	return CommandText(strings.Join(words, " "), secrets)
}

// mask marks the bytes to hide at the start of a text. All searches see the
// original, so that no replacement spoils another's match.
type mask []bool

func (m mask) cover(from, to int) {
	for i := from; i < min(to, len(m)); i++ {
		m[i] = true
	}
}

// coverAll covers every occurrence, overlapping ones too.
func (m mask) coverAll(command, secret string) {
	command = command[:min(len(command), len(m)+len(secret))]
	for at := 0; ; at++ {
		next := strings.Index(command[at:], secret)
		if next < 0 {
			return
		}
		at += next
		m.cover(at, at+len(secret))
	}
}

func (m mask) apply(shown string) string {
	out := make([]byte, 0, len(shown))
	for i, hidden := range m {
		switch {
		case !hidden:
			out = append(out, shown[i])
		case i == 0 || !m[i-1]:
			out = append(out, masked...)
		}
	}
	return string(out)
}
