package permit

import (
	"path"
	"slices"
	"strings"

	"supervisor/internal/shell"
)

const (
	maxPaths      = 64
	maxPathLength = 4096
)

// paths collects the files that a text names. They help to word a question and never decide a wall.
type paths struct {
	words, writes []string
	// folder is where `cd` has led, relative to the start. It means nothing once lost.
	folder string
	lost   bool
}

func (p *paths) add(command *shell.Command) {
	for _, file := range command.Files {
		p.addWord(file.Target)
		if target, placed := p.place(file.Target); file.Writes && placed {
			p.addWrite(target)
		} else if file.Writes {
			p.addWrite("")
		}
	}
	if len(command.Words) == 0 {
		return
	}
	for _, arg := range command.Words[1:] {
		if isOption(arg.Text) {
			_, arg.Text, _ = strings.Cut(arg.Text, "=")
		}
		p.addWord(arg)
	}
	switch command.Words[0].Text {
	case "cd":
		p.enter(command)
	case "pushd", "popd":
		p.lost = true
	}
}

// addGuessed notes that text which was not parsed may write anywhere.
func (p *paths) addGuessed(script shell.Script, text string) {
	if script.Guessed && strings.Contains(text, ">") {
		p.addWrite("")
	}
}

func (p *paths) enter(cd *shell.Command) {
	target := shell.Word{Text: "~", Home: true}
	if len(cd.Words) > 1 {
		target = cd.Words[1]
	}
	folder, placed := p.place(target)
	p.folder, p.lost = folder, !placed || !cd.Sequential || len(cd.Words) > 2 || strings.HasPrefix(target.Text, "-")
}

// place returns the path that a word names. If only the folder is unknown, it returns the word and false.
func (p *paths) place(word shell.Word) (string, bool) {
	name := word.Text
	if !word.Literal() || name == "" || len(p.folder)+len(name) > maxPathLength {
		return "", false
	}
	switch {
	case word.Home || path.IsAbs(name):
		return name, true
	case !p.lost && p.folder != "":
		// Not cleaned: ".." after "~" or a link is not the folder before it.
		return strings.TrimSuffix(p.folder, "/") + "/" + name, true
	case name[0] == '~':
		name = "./" + name
	}
	return name, !p.lost
}

func (p *paths) addWord(word shell.Word) {
	if len(p.words) == maxPaths {
		return
	}
	if name, _ := p.place(word); name != "" && !slices.Contains(p.words, name) {
		p.words = append(p.words, name)
	}
}

// addWrite counts those past the bound as unplaced, so that none goes unnoticed.
func (p *paths) addWrite(target string) {
	if len(p.writes) >= maxPaths && !slices.Contains(p.writes, target) {
		target = ""
	}
	if !slices.Contains(p.writes, target) {
		p.writes = append(p.writes, target)
	}
}
