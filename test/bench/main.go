// Command bench times "supervisor run" against bare commands and bubblewrap, and
// prints each ratio beside its target. The commands of one row take turns, so that
// a drift in the machine's speed reaches all of them.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func main() {
	bin := flag.String("bin", "bin", "the folder that holds the built programs")
	only := flag.String("only", "", "run the rows whose name contains this")
	opens := flag.Int("opens", 0, "act as the memory test's command, and open a file this often")
	address := flag.String("fetch", "", "act as the tunnel test's client, of the server at this address")
	flag.Parse()
	run := func() error { return benchmark(*bin, *only) }
	if *opens > 0 {
		run = func() error { return openOften(*opens) }
	} else if *address != "" {
		run = func() error { return actAsClient(*address) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A row compares one command in the jail with the same command under a baseline.
type row struct {
	name, folder string
	command      []string
	bubblewrap   bool // the baseline; otherwise the bare command
	rounds       int
	target       float64
	backend      string
}

const bubblewrap = "bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp"

func bash(script string) []string { return []string{"bash", "-c", script} }

func rows() []row {
	const imports = "import argparse, asyncio, decimal, http.client, json, logging, sqlite3, subprocess, unittest"
	inNamespaces := []row{
		{"cold bash -c true, empty workspace", emptyFolder, bash("true"), true, 300, 1.5, "namespace"},
		{"cold bash -c true, 300,000 files", hugeFolder, bash("true"), true, 300, 1.5, "namespace"},
		{"Python imports", sourceFolder, []string{"/usr/bin/python3", "-c", imports}, false, 40, 1.3, "namespace"},
		{"gcc, one file", sourceFolder, []string{"gcc", "-O2", "-o", "hello", "hello.c"}, false, 40, 1.4, "namespace"},
		{"cold go build", sourceFolder, bash(`export GOCACHE=$PWD/cache; go build -o hello hello.go; rm -r cache`), false, 3, 1.05, "namespace"},
		{"ripgrep, 15,000 files", treeFolder, bash("rg -c Supervisor; true"), false, 15, 3, "namespace"},
		{"copy and delete a tree", treeFolder, bash("cp -r src/cmd ./copy && rm -r copy"), false, 9, 2, "namespace"},
	}
	all := slices.Clone(inNamespaces)
	for _, r := range inNamespaces {
		if r.name, r.backend = "seccomp: "+r.name, "seccomp"; r.bubblewrap {
			r.target = 1
		}
		all = append(all, r)
	}
	return all
}

func benchmark(bin, only string) error {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return err
	}
	top, err := os.MkdirTemp("/var/tmp", "supervisor-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = exec.Command("rm", "-rf", top).Run() }()
	// The log and the caches of these runs stay out of the user's own.
	if err := errors.Join(os.Setenv("XDG_STATE_HOME", top+"/state"), os.Setenv("XDG_CACHE_HOME", top+"/cache")); err != nil {
		return err
	}
	wanted := func(name string) bool { return strings.Contains(name, only) }
	folders := workspaces{top: top}
	fmt.Printf("%-44s %12s %12s %7s %7s\n", "run", "baseline", "jailed", "ratio", "target")
	for _, r := range rows() {
		if wanted(r.name) {
			if err := r.measure(&folders, bin+"/supervisor"); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
	}
	for _, other := range []struct {
		name    string
		measure func(folder, supervisor string) error
	}{{"tunnel", measureTunnel}, {"redaction", measureRedaction}, {"memory", measureMemory}, {"container", measureContainer}, {"commands", measureCommands}} {
		if !wanted(other.name) {
			continue
		}
		folder, err := folders.get(sourceFolder)
		if err == nil {
			err = other.measure(folder, bin+"/supervisor")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", other.name, err)
		}
	}
	if !wanted("serve") {
		return nil
	}
	tree, err := folders.get(treeFolder)
	if err != nil {
		return err
	}
	fmt.Println()
	serve := exec.Command("go", "run", "supervisor/test/mcp/bench", "-bin", bin, "-tree", tree)
	serve.Env = append(os.Environ(), "XDG_CACHE_HOME=")
	serve.Stdout, serve.Stderr = os.Stdout, os.Stderr
	return serve.Run()
}

func (r row) measure(folders *workspaces, supervisor string) error {
	folder, err := folders.get(r.folder)
	if err != nil {
		return err
	}
	baseline := r.command
	if r.bubblewrap {
		baseline = slices.Concat(strings.Fields(bubblewrap), []string{"--bind", folder, folder}, r.command)
	}
	run := func(args []string) func() error {
		return func() error {
			cmd := exec.Command(args[0], args[1:]...)
			cmd.Dir = folder
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return nil
		}
	}
	return compare(r.name, r.rounds, 1, r.target, run(baseline), run(slices.Concat([]string{supervisor, "run", "--backend", r.backend, "--"}, r.command)))
}

// compare lets the two sides take turns, each of burst steps, and prints their row.
func compare(name string, rounds, burst int, target float64, baseline, jailed func() error) error {
	var times [2][]time.Duration
	for round := range rounds + 1 {
		for i, step := range [...]func() error{baseline, jailed} {
			for range burst {
				start := time.Now()
				if err := step(); err != nil {
					return err
				}
				if round > 0 { // the first warms the kernel's caches
					times[i] = append(times[i], time.Since(start))
				}
			}
		}
	}
	printRatio(name, median(times[0]), median(times[1]), target)
	return nil
}

func printRatio(name string, base, jailed, target float64) {
	fmt.Printf("%-44s %9.1f ms %9.1f ms %6.2fx %6.2fx  %s\n", name, base, jailed, jailed/base, target, verdict(jailed/base <= target))
}

// median is in milliseconds.
func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "NOT MET"
}
