// Command bench measures "supervisor serve" against its targets, each interleaved
// with its baseline.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"
	"time"

	"supervisor/test/mcp/client"
)

func main() {
	bin := flag.String("bin", "bin", "the folder with the supervisor's programs")
	tree := flag.String("tree", "", "a tree of about 15,000 files, which is only read")
	modules := flag.String("modules", "test/mcp/node_modules", "where npm ci has put the baseline server")
	flag.Parse()
	rows, err := measure(*bin, *tree, *modules)
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "serve\tours\tbaseline\tratio\ttarget\t")
	for _, r := range rows {
		verdict := "met"
		if r.isMissed() {
			verdict = "NOT MET"
		}
		fmt.Fprintf(table, "%s\t%.3f %s\t%.3f %s\t%.3f\t%.2f\t%s\n", r.name, r.ours, r.unit, r.baseline, r.unit, r.ours/r.baseline, r.target, verdict)
	}
	if table.Flush() != nil {
		os.Exit(1)
	}
}

type row struct {
	name, unit             string
	ours, baseline, target float64
}

func (r row) isMissed() bool { return r.ours > r.target*r.baseline }

func measure(bin, tree, modules string) (rows []row, err error) {
	if tree == "" {
		return nil, errors.New("-tree is needed")
	}
	if tree, err = filepath.Abs(tree); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "serve-bench")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	work := filepath.Join(scratch, "work")
	if err := os.Mkdir(work, 0o755); err != nil {
		return nil, err
	}

	command := func(flags ...string) *exec.Cmd {
		serve := exec.Command(filepath.Join(bin, "supervisor"), append([]string{"serve", "--workdir", work}, flags...)...)
		serve.Env = append(os.Environ(), "XDG_STATE_HOME="+scratch+"/state", "XDG_CACHE_HOME="+scratch+"/cache",
			"XDG_CONFIG_HOME="+scratch+"/config", "VIBE_HOME="+scratch+"/vibe")
		serve.Stderr = os.Stderr
		return serve
	}
	serve := command("--auto-approve", "--add-dir", tree)
	ours, err := client.Start(serve)
	if err != nil {
		return nil, fmt.Errorf("supervisor serve: %w", err)
	}
	defer func() { err = errors.Join(err, ours.Close()) }()
	theirs, err := client.Start(exec.Command("node", filepath.Join(modules, "@modelcontextprotocol/server-filesystem/dist/index.js"), work))
	if err != nil {
		return nil, fmt.Errorf("server-filesystem (run npm ci in test/mcp): %w", err)
	}
	defer func() { err = errors.Join(err, theirs.Close()) }()

	rows = append(rows, memory("idle with its init, at the start", serve.Process.Pid))
	all, err := contests(ours, theirs, work, tree)
	if err != nil {
		return nil, err
	}
	rulesFile := filepath.Join(scratch, "rules.toml")
	if err := os.WriteFile(rulesFile, manyRules(), 0o644); err != nil {
		return nil, err
	}
	ruled, err := client.Start(command("--policy", rulesFile))
	if err != nil {
		return nil, fmt.Errorf("supervisor serve with many rules: %w", err)
	}
	defer func() { err = errors.Join(err, ruled.Close()) }()
	withRules, err := ruleContests(ruled, rulesFile)
	if err != nil {
		return nil, err
	}
	for _, c := range append(all, withRules...) {
		r, err := c.run()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		rows = append(rows, r)
	}
	proxied, err := proxyRows(command, theirs, scratch, work, modules)
	if err != nil {
		return nil, err
	}
	rows = append(rows, proxied...)
	time.Sleep(4 * time.Second)
	return append(rows, memory("idle with its init, after all this", serve.Process.Pid)), nil
}

func memory(name string, server int) row {
	kib := client.Status(server, "VmRSS")
	for _, child := range client.Children(server) {
		kib += client.Status(child, "VmRSS")
	}
	return row{name: name, unit: "MB", ours: float64(kib) * 1024 / 1e6, baseline: 60, target: 1}
}
