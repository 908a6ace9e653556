package dotenv

import (
	"cmp"
	"strings"
)

const (
	maxKeyLength = 128
	// longLine is the length from which a line may be the start of a value that was wrapped.
	longLine = 60
)

// An entry is an assignment whose key is certainly no part of a value or a comment.
type entry struct {
	key      string
	exported bool
	// written is the value with its quotes. It is empty unless it lies on one line and readers agree on where it ends.
	written string
}

// entries returns the certain assignments of a file, and the numbers of the lines at which something else was left out.
//
// Readers disagree about where a value ends, so a key counts only at a line where every dialect starts a statement.
func entries(content string) (found []entry, unclear []int) {
	number, afterStray, afterLong := 1, false, false
	for rest := normalize(content); rest != ""; {
		length, agreed := nextStatement(rest)
		statement := rest[:length]
		line := strings.TrimSuffix(statement[:lineEnd(statement, 0)], "\n")
		e, value, assigns := cutAssignment(line)
		switch isBlank := strings.Trim(line, blanks) == "" || isComment(line); {
		case isBlank && agreed:
		case assigns && isPlausible(e.key, value, afterStray, afterLong):
			found, afterStray = append(found, e), false
		default:
			agreed, afterStray = false, true
		}
		if !agreed {
			unclear = append(unclear, number)
		}
		number, afterLong, rest = number+strings.Count(statement, "\n"), len(statement) >= longLine, rest[length:]
	}
	return found, unclear
}

// nextStatement returns the first offset at which all dialects are between statements.
// They agreed if what lies before it is one value, to each dialect that sees more than a line.
func nextStatement(text string) (length int, agreed bool) {
	var ends [len(dialects)]int
	for i, statement := range dialects {
		ends[i] = statement(text)
		length = max(length, ends[i])
	}
	first := lineEnd(text, 0)
	agreed = first == length || (ends[0] == length && ends[2] == length && isClosed(text[:length])) ||
		(ends[3] == length && strings.Contains(text[:length], "-----END"))
	for moved := true; moved; {
		moved = false
		for i, statement := range dialects {
			for ends[i] < length {
				ends[i] += statement(text[ends[i]:])
			}
			if ends[i] > length {
				length, moved, agreed = ends[i], true, false
			}
		}
	}
	return length, agreed
}

func isClosed(statement string) bool {
	start := strings.IndexAny(statement, "\"'`")
	return start >= 0 && closing(statement, start, true) < len(statement)
}

func cutAssignment(line string) (e entry, value string, ok bool) {
	left, right, assigns := strings.Cut(line, "=")
	words := strings.Fields(left)
	if e.exported = len(words) == 2 && words[0] == "export"; e.exported {
		words = words[1:]
	}
	if !assigns || len(words) != 1 || !isKey(words[0]) {
		return entry{}, "", false
	}
	e.key, value = words[0], withoutComment(right)
	if start := strings.TrimLeft(right, blanks); start != "" && isQuote(start[0]) {
		if end := closing(start, 0, true); end < len(start) && end == closing(start, 0, false) && withoutComment(start[end+1:]) == "" {
			e.written = start[:end+1]
		}
	} else if !strings.ContainsAny(value, "#\"'`\\") && (!strings.ContainsAny(value, blanks+";") || !strings.Contains(value, "=")) {
		e.written = cmp.Or(value, `""`)
	}
	return e, value, true
}

func isKey(word string) bool {
	return len(word) <= maxKeyLength && strings.Trim(word, lower+upper+digits+"_.-") == "" && strings.IndexByte(digits+".-", word[0]) < 0
}

// isPlausible tells an assignment from the last line of pasted base64, whose padding looks like one,
// and from what follows a line that is not understood.
func isPlausible(key, value string, afterStray, afterLong bool) bool {
	isUsual := !strings.ContainsAny(key, lower+".-")
	if strings.Trim(value, "=,;\"'") != "" || strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
		return (isUsual || !afterStray) && (value[0] != '=' || isUsual && strings.Contains(key, "_"))
	}
	return isUsual && value == "" && (strings.Contains(key, "_") || !afterStray && !afterLong && !strings.ContainsAny(key, digits))
}
