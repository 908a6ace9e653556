// Command replay times a 200-call agent session on this repository: bare, through
// "supervisor serve", and through three peers. The sides take turns at each call.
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
	"syscall"
	"time"

	"supervisor/internal/jail/floor"
	"supervisor/test/mcp/client"
)

func main() {
	rounds := flag.Int("rounds", 3, "how often to replay the session")
	alone := flag.Bool("alone", false, "leave out the peers")
	offline := flag.Bool("offline", false, "this process already has a network with only loopback")
	flag.Parse()
	run := func() error { return benchmark(*rounds, *alone) }
	if !*offline {
		run = restartOffline
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

// restartOffline keeps the peers from calling home.
func restartOffline() error {
	cmd := exec.Command("/proc/self/exe", append(os.Args[1:], "-offline")...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd.Run()
}

func benchmark(rounds int, alone bool) (err error) {
	top, err := os.MkdirTemp("/var/tmp", "supervisor-replay-")
	if err != nil {
		return err
	}
	defer func() { _ = exec.Command("rm", "-rf", top).Run() }()
	checkout, err := os.Getwd()
	goEnv, goErr := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOROOT").Output()
	listing, gitErr := exec.Command("git", "ls-tree", "-r", "--name-only", "HEAD").Output()
	if err = errors.Join(err, goErr, gitErr, floor.StartLoopback()); err != nil {
		return err
	}
	files, folders := strings.Split(strings.TrimSpace(string(listing)), "\n"), strings.Split(string(goEnv), "\n")
	sides, err := peers(checkout+"/test/replay/node_modules", top+"/home", folders[0])
	if err != nil {
		return err
	} else if alone {
		sides = nil
	}
	ours := &side{name: "supervisor serve"}
	sides = append([]*side{{name: "bare"}, ours}, sides...)
	for i, s := range sides {
		s.work, s.edits = fmt.Sprint(top, "/work", i), map[string]int{}
		s.env = []string{"HOME=" + top + "/home", "PATH=" + folders[2] + "/bin:/usr/bin:/bin", "GOCACHE=" + folders[0], "GOMODCACHE=" + folders[1]}
		s.env = append(s.env, "CLAUDE_CODE_TMPDIR=/tmp") // sandbox-runtime's own default need not exist
		if err := s.clone(checkout, files); err != nil {
			return err
		}
	}
	if ours.server, err = client.Start(ours.command(filepath.Join(checkout, "bin/supervisor"), "serve", "--auto-approve")); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ours.server.Close()) }()
	times, err := replay(sides, newSession(files), rounds)
	if err == nil {
		report(sides, times)
	}
	return err
}

func (s *side) clone(checkout string, files []string) error {
	const script = `git clone -q "$1" "$2"; cd "$2"; git config user.name Replay; git config user.email replay@example.invalid
		echo "KEY=$3" | tee .env > internal/.env; echo .env >> .git/info/exclude; line=$4; shift 4
		for file; do printf '\n%s\n' "$line" >> "$file"; done; git commit -qam marks`
	toEdit := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !isEdited(file) })
	if out, err := exec.Command("bash", append([]string{"-ec", script, "clone", checkout, s.work, envValue, mark(0)}, toEdit...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// totals is a side's time for each kind of call.
type totals [kinds]time.Duration

// replay takes each call's median over the rounds, after every side has filled its build cache.
func replay(sides []*side, session []call, rounds int) (map[*side]*totals, error) {
	timed := func(s *side, c call) (time.Duration, error) {
		start := time.Now()
		out, err := s.do(c)
		if err != nil {
			return 0, fmt.Errorf("%s: %s: %w: %.1000s", s.name, c.text, err, out)
		}
		return time.Since(start), nil
	}
	samples, result := map[*side][][]time.Duration{}, map[*side]*totals{}
	for _, s := range sides {
		samples[s], result[s] = make([][]time.Duration, len(session)), new(totals)
		err := s.checkGuard()
		for i := 0; err == nil && i < len(commands[build]); i++ {
			_, err = timed(s, call{build, commands[build][i]})
		}
		if err != nil {
			return nil, err
		}
	}
	for round := range rounds {
		// Go's cache is shared by the sides, but keyed by their folders, so none builds for another.
		for i, c := range session {
			for turn := range sides {
				if s := sides[(turn+i+round)%len(sides)]; round == 0 || !s.once {
					took, err := timed(s, c)
					if err != nil {
						return nil, err
					}
					samples[s][i] = append(samples[s][i], took)
				}
			}
		}
	}
	for s, calls := range samples {
		for i, times := range calls {
			slices.Sort(times)
			result[s][session[i].kind] += times[(len(times)-1)/2]
		}
	}
	return result, nil
}
