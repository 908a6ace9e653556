package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// quotedByte stands for quoted text in the shape of a word, where it means nothing to the shell.
const quotedByte = "_"

func readWord(word *syntax.Word) Word {
	if len(word.Parts) == 1 {
		if lit, ok := word.Parts[0].(*syntax.Lit); ok && !strings.Contains(lit.Value, `\`) {
			return shaped(Word{Text: lit.Value}, lit.Value)
		}
	}
	var text, shape strings.Builder
	dynamic := false
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i := 0; i < len(part.Value); i++ {
				if part.Value[i] == '\\' && i+1 < len(part.Value) {
					i++
					shape.WriteString(quotedByte)
				} else {
					shape.WriteByte(part.Value[i])
				}
				text.WriteByte(part.Value[i])
			}
			continue
		case *syntax.SglQuoted:
			if dynamic = dynamic || part.Dollar; part.Dollar {
				text.WriteString(decodeANSI(part.Value))
			} else {
				text.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			dynamic = !readQuoted(&text, part.Parts, "$`\\\"") || part.Dollar || dynamic
		default:
			dynamic = true
			text.WriteString(Unknown)
		}
		shape.WriteString(quotedByte)
	}
	return shaped(Word{Text: text.String(), Dynamic: dynamic}, shape.String())
}

// shaped adds what the unquoted characters of a word mean.
func shaped(word Word, shape string) Word {
	if !strings.ContainsAny(shape, "*?[{~=") {
		return word
	}
	_, class, _ := strings.Cut(shape, "[")
	word.Glob = strings.ContainsAny(shape, "*?") || strings.Contains(class, "]")
	word.Home = shape == "~" || strings.HasPrefix(shape, "~/")
	// In a word like an assignment, bash expands "~" after "=" and ":" too.
	name, value, _ := strings.Cut(shape, "=")
	tilde := (shape[0] == '~' && !word.Home) || (isVariable(name) && (strings.HasPrefix(value, "~") || strings.Contains(value, ":~")))
	// These mean something to zsh only, but Vibe asks about them.
	zsh := shape[0] == '=' || strings.Contains(shape, "==") || strings.Contains(shape, "***")
	word.Dynamic = word.Dynamic || tilde || zsh || hasBraces(shape)
	return word
}

// isVariable reports whether the text before a "=" makes a word an assignment.
func isVariable(name string) bool {
	name, _, _ = strings.Cut(strings.TrimSuffix(name, "+"), "[")
	return syntax.ValidName(name)
}

// hasBraces errs towards yes, but not for "{}" or "a@{1}..a@{2}".
func hasBraces(shape string) bool {
	first, last := strings.IndexByte(shape, '{'), strings.LastIndexByte(shape, '}')
	if first < 0 || last < first {
		return false
	}
	if strings.Contains(shape[first:last], ",") {
		return true
	}
	for piece := range strings.SplitSeq(shape[first+1:], "{") {
		if inside, _, closed := strings.Cut(piece, "}"); closed && strings.Contains(inside, "..") {
			return true
		}
	}
	return false
}

// readQuoted writes text in which a backslash escapes only the given characters, and reports whether it was all literal.
func readQuoted(text *strings.Builder, parts []syntax.WordPart, escapable string) bool {
	literal := true
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			literal = false
			text.WriteString(Unknown)
			continue
		}
		for i := 0; i < len(lit.Value); i++ {
			if lit.Value[i] == '\\' && i+1 < len(lit.Value) && strings.IndexByte(escapable, lit.Value[i+1]) >= 0 {
				i++
			}
			text.WriteByte(lit.Value[i])
		}
	}
	return literal
}

func readDocument(redirect *syntax.Redirect) string {
	if redirect.Hdoc == nil {
		return ""
	}
	escapable := "$`\\"
	if delimiter := redirect.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		escapable = ""
	}
	var text strings.Builder
	readQuoted(&text, redirect.Hdoc.Parts, escapable)
	return text.String()
}

// decodeANSI reads the inside of $'...'. An escape that cannot spell a name is left as it is.
func decodeANSI(s string) string {
	var text strings.Builder
	for {
		before, rest, _ := strings.Cut(s, `\`)
		text.WriteString(before)
		if rest == "" {
			return text.String()
		}
		digits, base, width := rest[1:], 16, 0
		switch c := rest[0]; {
		case c >= '0' && c <= '7':
			digits, base, width = rest, 8, 3
		case c == 'x':
			width = 2
		case c == 'u':
			width = 4
		case c == 'U':
			width = 8
		}
		s = rest[1:]
		for width = min(width, len(digits)); width > 0; width-- {
			code, err := strconv.ParseUint(digits[:width], base, 31)
			if err == nil && code == 0 {
				return text.String() // bash ends the string at a NUL
			} else if err == nil {
				text.WriteRune(rune(code))
				s = digits[width:]
				break
			}
		}
		if i := strings.IndexByte(`nt\'"`, rest[0]); i >= 0 {
			text.WriteByte("\n\t\\'\""[i])
		} else if width == 0 {
			text.WriteString(`\` + rest[:1])
		}
	}
}
