package policy

import (
	"errors"
	"strings"
)

// splitWords splits a command line at spaces, with a shell's quotes and backslashes. It expands nothing.
func splitWords(line string) (words []string, err error) {
	var word []byte
	var quote byte
	inWord := false
	line = strings.ReplaceAll(line, "\r\n", "\n")
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'' && i+1 < len(line) && (quote == 0 || strings.IndexByte("\"\\$`\n", line[i+1]) >= 0):
			if i++; line[i] != '\n' {
				word, inWord = append(word, line[i]), true
			}
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, inWord = c, true
		case quote == 0 && strings.HasPrefix(line[i:], noBreakSpace):
			return nil, errors.New("it has a no-break space, so type it again")
		case quote != 0 || strings.IndexByte(" \t\n", c) < 0:
			word, inWord = append(word, c), true
		case inWord:
			words, word, inWord = append(words, string(word)), word[:0], false
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed; close it, or write the command as a list")
	} else if inWord {
		words = append(words, string(word))
	}
	return words, nil
}
