package recap

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"supervisor/internal/audit"
	"supervisor/internal/text"
)

// These keep a summary far below the 1 MiB that GitHub takes.
const (
	maxRows = 100
	maxCell = 200
)

// Summary returns Markdown for a CI job's page: what was refused, and which changes to review.
func Summary(sessions []*audit.Session, changes *Changes, folder string) string {
	times := map[audit.Refusal]int{}
	var unlogged uint64
	for _, s := range withServers(sessions) {
		unlogged += s.Dropped + s.Lost
		for _, r := range s.Refusals {
			times[audit.Refusal{Op: r.Op, Path: r.Path, Rule: r.Rule}]++
		}
	}
	var refused, toReview [][]string
	for _, r := range slices.SortedFunc(maps.Keys(times), func(a, b audit.Refusal) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Op, b.Op))
	}) {
		refused = append(refused, []string{code(r.Op), code(strings.TrimPrefix(r.Path, folder+"/")), code(r.Rule), fmt.Sprint(times[r])})
	}
	for _, r := range changes.rows(folder) {
		if r.review != "" {
			toReview = append(toReview, []string{code(r.name), r.kind, r.review})
		}
	}

	var out strings.Builder
	fmt.Fprintf(&out, "### Sandbox\n\n%s; %s; %s changed.\n", count(len(sessions), "session"), count(len(refused), "refusal"), count(len(changes.Files), "file"))
	writeTable(&out, []string{"Refused to", "Target", "Rule", "Times"}, refused)
	if unlogged > 0 {
		fmt.Fprintf(&out, "\n%d more refusals are not in the log.\n", unlogged)
	}
	writeTable(&out, []string{"Review before it runs outside the jail", "Change", "Why"}, toReview)
	for _, gap := range changes.Gaps[:min(len(changes.Gaps), maxRows)] {
		out.WriteString("\nThe changes may be incomplete: " + code(gap) + "\n")
	}
	return out.String()
}

func writeTable(out *strings.Builder, heads []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	out.WriteString("\n| " + strings.Join(heads, " | ") + " |\n|" + strings.Repeat("---|", len(heads)) + "\n")
	for _, cells := range rows[:min(len(rows), maxRows)] {
		out.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	if len(rows) > maxRows {
		fmt.Fprintf(out, "\n%d more rows are left out.\n", len(rows)-maxRows)
	}
}

// code returns a code span, in which Markdown and HTML mean nothing. The two characters
// that could end it or its cell are written as escapes, as text.Safe writes others.
func code(s string) string {
	if runes := []rune(s); len(runes) > maxCell {
		s = string(runes[:maxCell/2]) + "…" + string(runes[len(runes)-maxCell/2:])
	}
	return "` " + strings.NewReplacer("`", `\x60`, "|", `\x7c`).Replace(text.Safe(s)) + " `"
}
