package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxDepth bounds the walk. The parser builds a chain of operators in a loop, so its own bound does not.
const maxDepth = 2000

// walker collects a script from a tree. Syntax is opaque unless it is known here to be plain.
type walker struct {
	script Script
	depth  int
	// lost says that the tree does not show all that bash would run.
	lost bool
	// fed is what Command.Fed says of the statements that are being walked.
	fed bool
}

func (w *walker) opaque(what string) {
	if w.script.Opaque == "" {
		w.script.Opaque = what
	}
}

// descend goes one level down if it may. The caller then goes up again.
func (w *walker) descend() bool {
	if w.lost = w.lost || w.depth == maxDepth; w.lost {
		return false
	}
	w.depth++
	return true
}

func (w *walker) statement(stmt *syntax.Stmt, sequential bool) {
	if !w.descend() {
		return
	}
	fed := w.fed
	defer func() { w.depth, w.fed = w.depth-1, fed }()
	if stmt.Background {
		w.opaque(`a background job ("&")`)
	}
	sequential = sequential && !stmt.Background && !stmt.Negated
	command := Command{Sequential: sequential, Fed: fed}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		w.call(call, &command)
	} else if declaration, ok := stmt.Cmd.(*syntax.DeclClause); ok {
		command.Words = declared(declaration)
	} else if len(stmt.Redirs) > 0 {
		w.fed = true
	}
	for _, redirect := range stmt.Redirs {
		w.redirect(redirect, &command)
	}
	if len(command.Words) > 0 || command.Redirected {
		w.script.Commands = append(w.script.Commands, command)
	}

	if binary, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
		w.statement(binary.X, sequential && (binary.Op == syntax.AndStmt || binary.Op == syntax.OrStmt))
		w.fed = w.fed || binary.Op == syntax.Pipe || binary.Op == syntax.PipeAll
		w.statement(binary.Y, sequential && binary.Op == syntax.AndStmt)
	} else if stmt.Cmd != nil {
		syntax.Walk(stmt.Cmd, w.visit)
	}
	for _, redirect := range stmt.Redirs {
		syntax.Walk(redirect, w.visit)
	}
}

func (w *walker) call(call *syntax.CallExpr, command *Command) {
	command.Start, command.End = int(call.Pos().Offset()), int(call.End().Offset())
	command.Words = make([]Word, len(call.Args))
	for i, arg := range call.Args {
		command.Words[i] = readWord(arg)
	}
	if len(call.Args) == 0 {
		return
	}
	if !command.Words[0].Literal() {
		w.opaque("a program name that is known only when it runs")
	}
	// To bash, "!(x)" here is a negated subshell.
	if _, ok := call.Args[0].Parts[0].(*syntax.ExtGlob); ok {
		w.lost = true
	}
}

// declared returns the words of `export` and its like, which the library reads as syntax.
func declared(declaration *syntax.DeclClause) []Word {
	words := []Word{{Text: declaration.Variant.Value}}
	for _, arg := range declaration.Args {
		var word Word
		if arg.Value != nil {
			word = readWord(arg.Value)
		}
		if arg.Name != nil && arg.Naked {
			word.Text = arg.Name.Value
		} else if arg.Name != nil {
			word.Text, word.Home = arg.Name.Value+"="+word.Text, false
		}
		words = append(words, word)
	}
	return words
}

func (w *walker) redirect(redirect *syntax.Redirect, command *Command) {
	command.Redirected = true
	command.Start = min(command.Start, int(redirect.Pos().Offset()))
	command.End = max(command.End, int(redirect.Word.End().Offset()))
	if redirect.N != nil && !isNumber(redirect.N.Value) {
		w.opaque("an assignment")
	}
	target := readWord(redirect.Word)
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		w.opaque("a here-document")
		command.Input = readDocument(redirect)
		return
	case syntax.WordHdoc:
		w.opaque("a here-string")
		command.Input = target.Text
		return
	case syntax.DplIn, syntax.DplOut:
		// Unquoted only: bash takes `>&"1"-` for a file.
		if raw := redirect.Word.Lit(); raw == "-" || isNumber(strings.TrimSuffix(raw, "-")) {
			return
		}
	default:
		if target.Literal() && target.Text == "/dev/null" {
			return
		}
	}
	w.opaque("a redirect to or from a file")
	command.Files = append(command.Files, Redirect{target, redirect.Op != syntax.RdrIn && redirect.Op != syntax.DplIn})
}

// isNumber reports whether bash takes s for a descriptor. One that overflows is an ordinary word.
func isNumber(s string) bool { return s != "" && len(s) < 10 && strings.Trim(s, "0123456789") == "" }

// visit finds the statements and the opaque syntax beneath a node.
func (w *walker) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case nil:
		w.depth--
		return true
	case *syntax.Stmt:
		w.statement(node, false)
		return false
	case *syntax.Lit, *syntax.SglQuoted:
		return false
	case *syntax.CallExpr, *syntax.Redirect, *syntax.Word, *syntax.DblQuoted, *syntax.ProcSubst:
	case *syntax.CmdSubst:
		// Bash strips a level of escapes from between backquotes, and parses them only when it runs them.
		if node.Backquotes || node.TempFile || node.ReplyVar {
			w.opaque("a substitution in backquotes or braces")
		}
	case *syntax.ParamExp:
		if !onlyReads(node) {
			w.opaque("an expansion that can assign or evaluate")
		}
	default:
		w.opaque(describe(node))
	}
	return w.descend()
}

// onlyReads is true of $X, ${X}, ${#X} and ${X:-word} with a plain word. Subscripts,
// slices and indirection evaluate a variable's value, and the quoting inside the
// other forms depends on what surrounds them.
func onlyReads(p *syntax.ParamExp) bool {
	if p.Excl || p.Index != nil || p.Slice != nil || p.Repl != nil {
		return false
	}
	if p.Exp == nil {
		return true
	}
	return (p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull) &&
		(p.Exp.Word == nil || (p.Exp.Word.Lit() != "" && !strings.ContainsAny(p.Exp.Word.Lit(), "<>(){}\\'\"$`")))
}

func describe(node syntax.Node) string {
	switch node.(type) {
	case *syntax.Assign, *syntax.DeclClause:
		return "an assignment"
	case *syntax.Subshell, *syntax.Block:
		return "a subshell or a group"
	case *syntax.IfClause, *syntax.CaseClause, *syntax.TestClause:
		return "a condition"
	case *syntax.ForClause, *syntax.WhileClause:
		return "a loop"
	case *syntax.FuncDecl:
		return "a function"
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause:
		return "arithmetic"
	case *syntax.ExtGlob:
		return "an extended pattern"
	}
	return "a keyword of the shell"
}
