package filetools

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"supervisor/internal/bom"
)

const (
	replacement = "\uFFFD"
	// sniffBytes is how much of a file decides whether it is text.
	sniffBytes = 4096
)

var errUTF16 = errors.New("it is UTF-16 text; convert it with iconv in bash")

// checkText refuses content that starts like a binary or UTF-16 file.
func checkText(content string) error {
	switch {
	case isUTF16(content):
		return errUTF16
	case strings.IndexByte(content[:min(len(content), sniffBytes)], 0) >= 0:
		return errors.New("it is a binary file; inspect it in bash with file, strings or od")
	}
	return nil
}

func isUTF16(content string) bool {
	return strings.HasPrefix(content, "\xff\xfe") || strings.HasPrefix(content, "\xfe\xff")
}

// markLength is the size of the byte-order mark that starts content, if any.
func markLength(content string) int {
	return len(content) - len(bom.Trim(content))
}

// visible is text as a model sees it. Write relies on this being the only
// rendering, to recognise lines that come back unchanged.
func visible(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, replacement)
}

const mixedEncodings = "The file has bytes that are not UTF-8, and the new text was written as UTF-8. " +
	"If the file is in another encoding, convert that text with iconv in bash."

// countNonASCII counts the characters that other encodings spell differently, U+FFFD aside.
func countNonASCII(text string) (count int) {
	for _, r := range text {
		if r >= utf8.RuneSelf && r != utf8.RuneError {
			count++
		}
	}
	return count
}

// fit returns the size of the longest prefix of text, in whole characters,
// that takes at most budget bytes in a JSON string, and how many it takes.
func fit(text string, budget int) (size, cost int) {
	for size < len(text) {
		width, escaped := 1, 1
		switch c := text[size]; {
		case c >= utf8.RuneSelf:
			_, width = utf8.DecodeRuneInString(text[size:])
			if escaped = width; width == 1 {
				escaped = len(replacement)
			}
		case c >= ' ' && c != '"' && c != '\\':
		case c >= ' ' || c == '\n' || c == '\r' || c == '\t':
			escaped = len(`\n`)
		default:
			escaped = len(`\u0000`)
		}
		if cost+escaped > budget {
			break
		}
		size, cost = size+width, cost+escaped
	}
	return size, cost
}

// quote renders a bounded part of hostile text for a message.
func quote(text string) string {
	if size, _ := fit(text, 600); size < len(text) {
		return strconv.Quote(text[:size]) + "..."
	}
	return strconv.Quote(text)
}

// listed renders a path for a listing. One with a newline would otherwise
// forge a row.
func listed(path string) string {
	if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return strconv.Quote(path)
	}
	return path
}

// lineAt gives the 1-based number of the line that holds text[pos].
func lineAt(text string, pos int) int { return strings.Count(text[:pos], "\n") + 1 }

// linesAround returns the whole lines that text[from:to] touches.
func linesAround(text string, from, to int) string {
	rest, _, _ := strings.Cut(text[to:], "\n")
	return text[strings.LastIndexByte(text[:from], '\n')+1 : to+len(rest)]
}
