package filetools

import (
	"context"
	"fmt"
	"sort"
	"strings"
	"unicode/utf8"
)

// minResemblance is the shortest shared text that is worth pointing at.
const minResemblance = 8

// nearMiss tells a model why before does not occur in content, and what to do.
// All three texts end lines with LF.
func nearMiss(ctx context.Context, content, before, after string) string {
	if strings.Contains(before, replacement) && !utf8.ValidString(content) {
		return "The U+FFFD in it stands for bytes that are not UTF-8 and cannot be matched; edit the text on either side of them"
	}
	for _, foldCase := range []bool{false, true} {
		if from, to, ok := findLoosely(content, before, foldCase); ok {
			difference := "whitespace"
			if foldCase {
				difference = "letter case"
			}
			return fmt.Sprintf("The text at line %d differs in %s: %s; copy it exactly",
				lineAt(content, from), difference, quote(linesAround(content, from, to)))
		}
	}
	if i := strings.Index(content, after); i >= 0 && len(after) >= minResemblance && !strings.Contains(before, after) {
		return fmt.Sprintf("new_string is at line %d, so this edit may have been made already; read the file to check", lineAt(content, i))
	}
	if inContent, inBefore, ok := divergence(ctx, content, before); ok {
		return fmt.Sprintf("The closest text differs at line %d, where the file has %s and old_string has %s; read that part again and copy it exactly",
			lineAt(content, inContent), quote(linesAround(content, inContent, inContent)), quote(linesAround(before, inBefore, inBefore)))
	}
	return "Nothing in the file resembles it; read the file again and copy the text exactly"
}

// findLoosely finds sought in content, disregarding whitespace and, if asked,
// the case of ASCII letters.
func findLoosely(content, sought string, foldCase bool) (from, to int, ok bool) {
	sought = squeeze(sought, foldCase)
	start := strings.Index(squeeze(content, foldCase), sought)
	if sought == "" || start < 0 {
		return 0, 0, false
	}
	for seen := 0; seen < start+len(sought); to++ {
		if !isSpace(content[to]) {
			if seen == start {
				from = to
			}
			seen++
		}
	}
	return from, to, true
}

func squeeze(text string, foldCase bool) string {
	out := make([]byte, 0, len(text))
	for _, c := range asBytes(text) {
		if foldCase && isLetter(c) {
			c |= caseBit
		}
		if !isSpace(c) {
			out = append(out, c)
		}
	}
	return asString(out)
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// divergence aligns the longest start or end of sought that occurs in content,
// and returns where each text stops agreeing. sought must not occur whole.
func divergence(ctx context.Context, content, sought string) (inContent, inSought int, ok bool) {
	longest := func(part func(n int) string) int {
		return sort.Search(len(sought), func(n int) bool {
			return ctx.Err() != nil || !strings.Contains(content, part(n+1))
		})
	}
	start := longest(func(n int) string { return sought[:n] })
	end := longest(func(n int) string { return sought[len(sought)-n:] })
	switch {
	case max(start, end) < minResemblance:
		return 0, 0, false
	case start >= end:
		return strings.Index(content, sought[:start]) + start, start, true
	}
	rest := len(sought) - end
	return max(0, strings.Index(content, sought[rest:])-1), max(0, rest-1), true
}
