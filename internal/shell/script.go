// Package shell reads bash text into the simple commands and redirects that it holds.
//
// Invariant: if a script is not Opaque, bash runs no command but those listed,
// and gives each word that is neither Dynamic nor a Glob exactly as its Text.
package shell

// Unknown stands in a word's text for what only running the script would tell.
// Bash cannot be given this byte.
const Unknown = "\x00"

// Word is one word of a command.
type Word struct {
	// Text has no quotes or escapes. It keeps wildcards, braces and a leading "~".
	Text string
	// Dynamic says that the word holds an expansion, or syntax that shells read differently.
	Dynamic bool
	// Glob says that it has an unquoted wildcard.
	Glob bool
	// Home says that its leading "~" stands for the home folder.
	Home bool
}

// Literal reports whether the program gets the word's text, a leading "~" aside.
func (w Word) Literal() bool { return !w.Dynamic && !w.Glob }

// Redirect names a file other than /dev/null.
type Redirect struct {
	Target Word
	Writes bool
}

// Command is a simple command without its leading assignments. The redirects of a
// compound command, and those that stand alone, make one with no words.
type Command struct {
	Words []Word
	Files []Redirect
	// Input is its here-document or here-string.
	Input string
	// Start and End are byte offsets that take in its redirects. They hold only if the script is not Opaque.
	Start, End int
	// Redirected says that it has a redirect of any kind.
	Redirected bool
	// Fed says that its input may come from a pipe, or from a redirect of a compound command around it.
	Fed bool
	// Sequential says that it runs in the script's own shell, joined to the rest by ";" and "&&" alone.
	Sequential bool
}

// Script is all that can be read of a text.
type Script struct {
	// Commands are in the order of the text, each before those in its words.
	Commands []Command
	// Opaque names the first thing whose effect the commands' words do not show, as in "a redirect to or from a file".
	Opaque string
	// Guessed says that the text could not be parsed, so that Commands is an estimate and has no Files.
	Guessed bool
}
