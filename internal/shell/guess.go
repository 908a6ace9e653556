package shell

import "strings"

// guess finds the commands in text that the library cannot parse, so that a denylist
// still sees them. It knows quotes, comments, separators and here-documents. It must
// not take data for a command, since that would refuse a valid script.
func guess(text string) []Command { return scan(text).commands }

// endComments blanks a backslash that ends a comment. The library joins the next line to the command, and bash does not.
func endComments(text string) string {
	if !strings.Contains(text, "\\\n") || !strings.Contains(text, "#") {
		return text
	}
	clean := []byte(text)
	for _, fromEnd := range scan(text).continued {
		clean[len(text)-fromEnd] = ' '
	}
	return string(clean)
}

func scan(text string) *guesser {
	g := &guesser{rest: text}
	for g.rest != "" {
		c := g.rest[0]
		g.rest = g.rest[1:]
		switch {
		case c == '\\' && g.rest != "" && (!g.quoted || strings.ContainsAny(g.rest[:1], "$`\\\"\n")):
			if !g.skip("\n") {
				g.add(g.rest[:1])
				g.rest = g.rest[1:]
			}
		case c == '"':
			g.quoted = !g.quoted
			g.add("")
		case c == '`' && g.closer == '`':
			g.close()
		case c == '`':
			g.open('`', false)
		case c == '$' && g.skip("("):
			g.open(')', false)
		case c == '$' && g.skip("{"):
			g.until("}")
			g.add(Unknown)
		case c == '$':
			g.add(Unknown)
		case g.quoted:
			g.addByte(c)
		default:
			g.unquoted(c)
		}
	}
	for len(g.outer) > 0 {
		g.close()
	}
	g.endCommand()
	return g
}

// level is the state within one pair of parentheses or backquotes.
type level struct {
	words  []Word
	word   []byte
	inWord bool
	quoted bool
	closer byte
	// array says that the words are the elements of an array.
	array bool
	// inCase says that a ")" ends a pattern.
	inCase bool
	// operator is the redirect that the next word belongs to.
	operator string
	// listStart is how many commands there were before this list or pattern.
	listStart int
}

type guesser struct {
	level
	rest       string
	outer      []level
	delimiters []string
	commands   []Command
	// continued has each backslash that ends a comment, as its distance from the end of the text.
	continued []int
}

func (g *guesser) unquoted(c byte) {
	switch {
	case c == '\'':
		g.add(g.until("'"))
	case c == '#' && !g.inWord:
		left := len(g.rest)
		if comment := g.until("\n"); strings.HasSuffix(comment, `\`) {
			g.continued = append(g.continued, left-len(comment)+1)
		}
		g.endLine()
	case c == ' ' || c == '\t':
		g.endWord()
	case c == '\n':
		g.endLine()
	case c == '|':
		g.endCommand()
	case c == ';' || c == '&':
		g.endCommand()
		g.listStart = len(g.commands)
	case c == '(':
		g.open(')', g.inWord && len(g.word) > 0 && strings.IndexByte("=@+*?", g.word[len(g.word)-1]) >= 0)
	case c == ')':
		g.endCommand()
		if g.inCase {
			g.commands = g.commands[:min(g.listStart, len(g.commands))]
		} else if len(g.outer) > 0 {
			g.close()
		}
	case c == '<' || c == '>':
		g.inWord = g.inWord && !isNumber(string(g.word))
		g.endWord()
		g.operator = ">"
		if c == '<' && !g.skip("<<") && g.skip("<") {
			g.operator = "<<"
		}
		_ = g.skip("&") || g.skip("-") || g.skip("|")
	default:
		g.addByte(c)
	}
}

func (g *guesser) skip(prefix string) (found bool) {
	g.rest, found = strings.CutPrefix(g.rest, prefix)
	return found
}

func (g *guesser) until(end string) (before string) {
	before, g.rest, _ = strings.Cut(g.rest, end)
	return before
}

func (g *guesser) add(s string)   { g.word, g.inWord = append(g.word, s...), true }
func (g *guesser) addByte(c byte) { g.word, g.inWord = append(g.word, c), true }

func (g *guesser) endWord() {
	text, inWord := string(g.word), g.inWord
	g.word, g.inWord = g.word[:0], false
	if !inWord {
		return
	}
	operator := g.operator
	g.operator = ""
	// A number after "<<" is far more often a shift.
	if operator == "<<" && !isNumber(text) && !strings.Contains(text, Unknown) {
		g.delimiters = append(g.delimiters, text)
	}
	if operator != "" || g.array {
		return
	}
	if len(g.words) == 0 {
		switch text {
		case "case", "esac":
			g.inCase = text == "case"
		case "!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "coproc":
			return
		}
		if name, _, found := strings.Cut(text, "="); found && isVariable(name) {
			return
		}
	}
	g.words = append(g.words, Word{Text: text, Dynamic: strings.Contains(text, Unknown)})
}

func (g *guesser) endCommand() {
	if g.endWord(); len(g.words) > 0 {
		g.commands = append(g.commands, Command{Words: g.words})
	}
	g.words, g.operator = nil, ""
}

func (g *guesser) endLine() {
	g.endCommand()
	g.listStart = len(g.commands)
	for _, delimiter := range g.delimiters {
		for g.rest != "" {
			if strings.TrimLeft(g.until("\n"), "\t") == delimiter {
				break
			}
		}
	}
	g.delimiters = nil
}

// open starts a level. Past the bound, it only starts a command.
func (g *guesser) open(closer byte, array bool) {
	if len(g.outer) == maxDepth {
		g.endCommand()
		return
	}
	g.outer = append(g.outer, g.level)
	g.level = level{closer: closer, array: array, listStart: len(g.commands)}
}

func (g *guesser) close() {
	g.endCommand()
	g.level, g.outer = g.outer[len(g.outer)-1], g.outer[:len(g.outer)-1]
	if g.inWord || len(g.words) > 0 {
		g.add(Unknown)
	}
}
