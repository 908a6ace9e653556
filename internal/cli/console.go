package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
	"supervisor/internal/text"
	"supervisor/internal/trust"
)

// Line formats a message to the user. Anything in it may have come from the jail.
func Line(message string) string { return "supervisor: " + text.Safe(message) }

// Say writes a message to standard error.
func Say(message string) {
	_ = sys.WriteAll(unix.Stderr, []byte(Line(message)+"\n")) // there is nowhere else to say it
}

// PrintLines writes to standard output. Anything in the lines may have come from the jail.
func PrintLines(lines ...string) {
	for _, line := range lines {
		fmt.Println(text.Safe(line))
	}
}

// JSONFlag is the flag of every command that reports.
func JSONFlag(set *bool) Flag { return Flag{Name: "--json", Switch: set, Help: "print JSON"} }

// PrintJSON writes one line to standard output. It also escapes what JSON allows in a string and a terminal may obey, such as U+009B.
func PrintJSON[T any](value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var out strings.Builder
	out.Grow(len(data) + 1)
	for _, r := range string(data) {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	out.WriteByte('\n')
	_, err = os.Stdout.WriteString(out.String())
	return err
}

// IsTerminal reports whether a standard stream is on a terminal.
func IsTerminal(stream int) bool {
	_, err := unix.IoctlGetTermios(stream, unix.TCGETS)
	return err == nil
}

// Confirm asks at the terminal of standard input. Anything but a yes is a no.
func Confirm(lines []string, prompt string) bool {
	said := trust.AtTerminal(lines, prompt)
	return said == "y" || said == "yes"
}
