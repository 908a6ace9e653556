package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"supervisor/test/mcp/client"
)

// A step does the work of one round, and returns how long the timed part took.
type step func(round int) (time.Duration, error)

type contest struct {
	name           string
	rounds         int
	target         float64
	ours, baseline step
}

// run alternates short bursts, so that both sides meet the same load and neither is
// timed only while the other cleans up. The first fifth warms up.
func (c contest) run() (row, error) {
	const burst = 5
	var times [2][]time.Duration
	for first := 0; first < c.rounds; first += burst {
		for side, step := range []step{c.ours, c.baseline} {
			for round := first; round < first+burst; round++ {
				took, err := step(round)
				if err != nil {
					return row{}, err
				}
				times[side] = append(times[side], took)
			}
		}
	}
	return row{name: c.name, unit: "ms", ours: median(times[0][c.rounds/5:]), baseline: median(times[1][c.rounds/5:]), target: c.target}, nil
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// call times from the first byte sent to the last received, and takes the variants in turn.
func call(server *client.Conn, tool string, variants ...client.Args) step {
	var lines [][]byte
	for i, args := range variants {
		lines = append(lines, client.Call(1+i, tool, args))
	}
	return func(round int) (time.Duration, error) {
		start := time.Now()
		line, err := server.Exchange(lines[round%len(lines)])
		took := time.Since(start)
		if err != nil {
			return 0, err
		}
		if m, err := client.Parse(line); err != nil || m.Result == nil || m.Result.IsError {
			return 0, fmt.Errorf("%s failed: %.300s", tool, line)
		}
		return took, nil
	}
}

// program accepts any exit status up to worst.
func program(worst int, args ...string) step {
	return func(int) (time.Duration, error) {
		cmd := exec.Command(args[0], args[1:]...)
		start := time.Now()
		err := cmd.Run()
		if err != nil && (cmd.ProcessState == nil || cmd.ProcessState.ExitCode() > worst) {
			return 0, fmt.Errorf("%s: %w", args[0], err)
		}
		return time.Since(start), nil
	}
}

var bubblewrap = program(0, strings.Fields("bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp bash -c true")...)

// source returns about size bytes of code, with one mark in the middle.
func source(size int, mark string) string {
	var lines []string
	for total := 0; total < size; total += len(lines[len(lines)-1]) {
		lines = append(lines, fmt.Sprintf("\tresult%d := compute(input, \"label\", %d) // a remark\n", len(lines), total))
	}
	lines[len(lines)/2] = mark + "\n"
	return strings.Join(lines, "")
}

func contests(ours, theirs *client.Conn, work, tree string) ([]contest, error) {
	const word = "Xylophonist" // rare enough that neither side stops early
	all := []contest{{
		"bash true / bubblewrap", 200, 0.5, call(ours, "bash", client.Args{"command": "true"}),
		bubblewrap,
	}}
	for _, size := range []struct {
		name          string
		bytes, rounds int
	}{{"1 KB", 1000, 1000}, {"50 KB", 50_000, 200}, {"1 MB", 1_000_000, 40}} {
		ourFile, theirFile := filepath.Join(work, "ours.go"+size.name), filepath.Join(work, "theirs.go"+size.name)
		before, after := source(size.bytes, "MARK_A"), source(size.bytes, "MARK_B")
		for _, file := range []string{ourFile, theirFile} {
			if err := os.WriteFile(file, []byte(before), 0o644); err != nil {
				return nil, err
			}
		}
		read, ourRead, theirRead := "read_file "+size.name, client.Args{"path": ourFile}, client.Args{"path": theirFile}
		if size.bytes > 60_000 { // more than read_file returns, so both are asked for the same part
			read, ourRead["limit"], theirRead["head"] = read+", 900 lines", 900, 900
		}
		write := func(server *client.Conn, file string) step {
			return call(server, "write_file", client.Args{"path": file, "content": after}, client.Args{"path": file, "content": before})
		}
		ourEdit := func(from, to string) client.Args {
			return client.Args{"file_path": ourFile, "old_string": from, "new_string": to}
		}
		theirEdit := func(from, to string) client.Args {
			return client.Args{"path": theirFile, "edits": []client.Args{{"oldText": from, "newText": to}}}
		}
		const against = " / server-filesystem"
		all = append(all,
			contest{read + against, size.rounds, 0.5, call(ours, "read_file", ourRead), call(theirs, "read_text_file", theirRead)},
			contest{"write_file " + size.name + against, size.rounds, 0.5, write(ours, ourFile), write(theirs, theirFile)},
			contest{"edit " + size.name + against, size.rounds, 0.5, call(ours, "edit", ourEdit("MARK_A", "MARK_B"), ourEdit("MARK_B", "MARK_A")),
				call(theirs, "edit_file", theirEdit("MARK_A", "MARK_B"), theirEdit("MARK_B", "MARK_A"))})
	}
	return append(all, contest{"grep / ripgrep", 15, 2, call(ours, "grep", client.Args{"pattern": word, "path": tree}), program(1, "rg", "-n", word, tree)}), nil
}
