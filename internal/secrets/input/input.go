// Package input takes a secret from a person, or from the program before us in a pipeline.
package input

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"supervisor/internal/secrets"
)

// maxLine is where a terminal silently cuts a line.
const maxLine = 4095

// Read returns all of standard input or, if that is a terminal, one line that is not echoed.
func Read(prompt string) (secrets.Value, error) {
	var data []byte
	modes, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	if err == nil {
		data, err = readHidden(prompt, modes)
	} else {
		data, err = io.ReadAll(io.LimitReader(os.Stdin, int64(secrets.MaxInput)+1))
	}
	defer clear(data)
	if err != nil {
		return secrets.Value{}, err
	}
	return secrets.Parse(data)
}

func readHidden(prompt string, modes *unix.Termios) ([]byte, error) {
	// It also drops pending input, so that the rest of a paste never reaches the shell.
	restore := func() {
		_ = unix.IoctlSetTermios(unix.Stdin, unix.TCSETSF, modes) // the terminal may be gone
		fmt.Fprintln(os.Stderr)
	}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP)
	defer signal.Stop(ended)
	go func() {
		number := (<-ended).(unix.Signal)
		restore()
		os.Exit(128 + int(number))
	}()

	hidden := *modes
	hidden.Lflag = hidden.Lflag&^(unix.ECHO|unix.ECHONL) | unix.ICANON | unix.ISIG
	hidden.Iflag |= unix.ICRNL
	// A shell would switch the echo on again while we are stopped.
	hidden.Cc[unix.VSUSP] = 0
	if err := unix.IoctlSetTermios(unix.Stdin, unix.TCSETSF, &hidden); err != nil {
		return nil, err
	}
	defer restore()
	fmt.Fprint(os.Stderr, prompt)
	line := make([]byte, maxLine+1)
	n, err := os.Stdin.Read(line)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if pending, _ := unix.IoctlGetInt(unix.Stdin, unix.TIOCINQ); n > maxLine || pending > 1 {
		return nil, errors.New("the prompt takes one line of less than 4 KiB")
	}
	return line[:n], nil
}
