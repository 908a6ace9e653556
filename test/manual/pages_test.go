// Package manual_test holds README.md and docs/ to the product. docs/architecture.md has the conventions.
package manual_test

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"supervisor/test/harness"
)

func TestMain(m *testing.M) {
	harness.Timeout = time.Minute
	harness.Main(m)
}

const checkout = "../../"

// An excerpt is a block or span of code, or a link's destination.
type excerpt struct {
	// place is the page and the line.
	place          string
	language, text string
	// before are the blocks and setups that come earlier under the same heading.
	before []excerpt
}

// setup is the language of a comment that prepares a transcript.
const setup = "setup"

type page struct {
	path                 string
	blocks, spans, links []excerpt
	anchors              []string
}

var (
	notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)
	setupComment = regexp.MustCompile(`(?s)^<!-- setup\s(.*)-->\s*$`)
	startOfTOML  = regexp.MustCompile(`^(#.*\n)*(\[[\w.\[\]]+\]\n|[\w.]+ = )`)
)

func parse(path string, source []byte) (p page) {
	p.path = path
	var section []excerpt
	visit := func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		e := excerpt{place: fmt.Sprintf("%s:%d", path, lineOf(node, source)), before: slices.Clip(section)}
		switch node := node.(type) {
		case *ast.Heading:
			section = nil
			p.anchors = append(p.anchors, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(plain(node, source)), ""), " ", "-"))
		case *ast.Link:
			e.text = string(node.Destination)
			p.links = append(p.links, e)
		case *ast.CodeSpan:
			e.text = strings.ReplaceAll(plain(node, source), "\n", " ")
			p.spans = append(p.spans, e)
		case *ast.HTMLBlock:
			whole := node.Lines().Value(source)
			if node.HasClosure() {
				whole = append(whole, node.ClosureLine.Value(source)...)
			}
			if script := setupComment.FindSubmatch(whole); script != nil {
				section = append(section, excerpt{language: setup, text: string(script[1])})
			}
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			e.text = string(node.Lines().Value(source))
			if fenced, ok := node.(*ast.FencedCodeBlock); ok {
				e.language = string(fenced.Language(source))
			}
			if e.language == "" {
				e.language = guessLanguage(e.text)
			}
			p.blocks, section = append(p.blocks, e), append(section, e)
		}
		return ast.WalkContinue, nil
	}
	_ = ast.Walk(goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source)), visit) // visit returns no error
	return p
}

// guessLanguage keeps an example from escaping its check for want of a fence.
func guessLanguage(code string) string {
	switch {
	case strings.HasPrefix(code, "$ "):
		return "console"
	case strings.HasPrefix(code, `{"`):
		return "json"
	case startOfTOML.MatchString(code):
		return "toml"
	}
	return ""
}

func plain(node ast.Node, source []byte) (all string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += plain(child, source)
	}
	return all
}

// lineOf returns the line on which a node's block starts.
func lineOf(node ast.Node, source []byte) int {
	for ; node != nil; node = node.Parent() {
		if node.Type() == ast.TypeBlock && node.Lines().Len() > 0 {
			return 1 + bytes.Count(source[:node.Lines().At(0).Start], []byte("\n"))
		}
	}
	return 0
}

func read(t *testing.T, path string) page {
	t.Helper()
	source, err := os.ReadFile(checkout + path)
	if err != nil {
		t.Fatal(err)
	}
	return parse(path, source)
}

func manual(t *testing.T) []page {
	pages := []page{read(t, "README.md")}
	paths, _ := filepath.Glob(checkout + "docs/*.md") // the pattern is valid
	for _, path := range paths {
		pages = append(pages, read(t, strings.TrimPrefix(path, checkout)))
	}
	return pages
}

// eachBlock runs a parallel subtest for each of the manual's blocks in a language.
func eachBlock(t *testing.T, language string, test func(*testing.T, excerpt)) {
	t.Parallel()
	found := false
	for _, p := range manual(t) {
		for _, block := range p.blocks {
			if block.language == language {
				found = true
				t.Run(filepath.Base(block.place), func(t *testing.T) {
					t.Parallel()
					test(t, block)
				})
			}
		}
	}
	if !found {
		t.Errorf("the manual has no block of %s", language)
	}
}

// follow says why a link on a page leads nowhere. Other hosts are not asked.
func follow(t *testing.T, from, link string) error {
	to, err := url.Parse(link)
	if err != nil || to.IsAbs() {
		return err
	}
	path := from
	if to.Path != "" {
		path = filepath.Join(filepath.Dir(from), to.Path)
	}
	if _, err := os.Stat(checkout + path); err != nil {
		return err
	}
	if to.Fragment != "" && !slices.Contains(read(t, path).anchors, to.Fragment) {
		return fmt.Errorf("%s has no heading for #%s", path, to.Fragment)
	}
	return nil
}

func TestLinksResolve(t *testing.T) {
	for _, p := range append(manual(t), read(t, "CHANGELOG.md")) {
		for _, link := range p.links {
			if err := follow(t, p.path, link.text); err != nil {
				t.Errorf("%s: %v", link.place, err)
			}
		}
	}
	for _, broken := range parse("", []byte("[a](absent.md)\n\n| [b](README.md#absent) |\n|---|\n")).links[:2] {
		if follow(t, "README.md", broken.text) == nil {
			t.Errorf("%s resolves", broken.text)
		}
	}
}
