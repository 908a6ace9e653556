package cli

import "os"

// Invocation returns the name that this program was started under, which can be missing, and its arguments.
func Invocation() (name string, args []string) {
	if len(os.Args) == 0 {
		return "", nil
	}
	return os.Args[0], os.Args[1:]
}
