package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"supervisor/internal/policy"
)

// gitPattern writes a path as a pattern in a section's name.
func gitPattern(literal string) string {
	return strings.NewReplacer(`\`, `\\\\`, `"`, `\"`, `*`, `\\*`, `?`, `\\?`, `[`, `\\[`, "\n", "?").Replace(literal)
}

// addGitExcludes makes "git add -A" skip the untracked files that it may not
// read, in the workspace's repositories only. The user's own patterns come last,
// so that none of ours can undo one.
func (s *survey) addGitExcludes(usersOwn []byte) {
	const config, ignore = ownFolder + "/gitconfig", ownFolder + "/gitignore"
	s.files = append(s.files,
		File{Path: config, Content: []byte("[core]\n\texcludesFile = " + ignore + "\n")},
		File{Path: ignore, Content: append([]byte(ignorePatterns(s.policy)), usersOwn...)})

	includes := []byte("\n\n") // the first ends a continued line
	for _, folder := range s.repositories {
		for _, suffix := range [...]string{"/", ""} {
			includes = fmt.Appendf(includes, "[includeIf \"gitdir:%s%s\"]\n\tpath = %s\n", gitPattern(folder), suffix, config)
		}
	}
	global := s.homeFile(".gitconfig")
	global.Content = slices.Concat(global.Content, includes)
}

func ignorePatterns(pol *policy.Policy) string {
	var out strings.Builder
	for _, name := range pol.SecretNames {
		fmt.Fprintf(&out, "%[1]s\n!%[1]s/\n", anyCase(name.Value))
	}
	for _, name := range pol.Templates {
		fmt.Fprintf(&out, "!%s\n", anyCase(name.Value))
	}
	for _, name := range pol.PackageFolders {
		fmt.Fprintf(&out, "!**/%s/*/**\n", name.Value)
	}
	for _, hidden := range pol.Hidden {
		if policy.IsRelative(hidden.Value) {
			fmt.Fprintf(&out, "/%s\n", strings.ReplaceAll(path.Clean(hidden.Value), "[", `\[`))
		}
	}
	return out.String()
}

// anyCase writes a name pattern so that git matches it in any letter case.
func anyCase(pattern string) string {
	var out strings.Builder
	inClass := false
	for _, r := range pattern {
		inClass = r == '[' || (inClass && r != ']')
		switch {
		case r < unicode.MaxASCII && unicode.IsLetter(r) && !inClass:
			fmt.Fprintf(&out, "[%c%c]", unicode.ToLower(r), unicode.ToUpper(r))
		case r == '#' || r == '!':
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
