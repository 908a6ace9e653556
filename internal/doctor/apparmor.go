package doctor

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"supervisor/internal/cli"
)

// AppArmorProfile lets the two programs that launch jails make user namespaces. The folder is
// the one that they lie in, or will: AppArmor knows a program by its real path.
func AppArmorProfile(folder string) (string, error) {
	if !filepath.IsAbs(folder) || strings.ContainsFunc(folder, unicode.IsControl) {
		return "", fmt.Errorf("AppArmor cannot name programs in %q; give an absolute path without control characters", folder)
	}
	var profile strings.Builder
	profile.WriteString("# Lets the supervisor make the user namespaces of its jails.\nabi <abi/4.0>,\n")
	for _, name := range [...]string{cli.MainProgram, cli.MCPProgram} {
		fmt.Fprintf(&profile, "\nprofile %s \"%s\" flags=(unconfined) {\n  userns,\n}\n", name, literal(filepath.Join(folder, name)))
	}
	return profile.String(), nil
}

// literal keeps a path from being read as a pattern or a variable.
func literal(path string) string {
	var out strings.Builder
	for _, c := range []byte(path) {
		if strings.IndexByte(`\"*?[]{}^@,`, c) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(c)
	}
	return out.String()
}
