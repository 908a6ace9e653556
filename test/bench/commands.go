package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"supervisor/internal/audit"
)

// furnish makes a home and a project with $N of each thing, and a plugin with $FILES files of 64,000 bytes.
const furnish = `mkdir -p ~/.config/supervisor ~/project ~/kit; cd ~/project
	{ echo 'paths.hidden = ['; seq -f '"data/%g",' $((N / 100)); echo ']'; } > ~/.config/supervisor/config.toml
	{ echo '{"projects": {'; seq -f '"/work/%g": {"history": ["an earlier prompt"]},' $N; echo '"/": {}}}'; } > ~/.claude.json
	echo '{"id": "kit", "name": "Kit", "version": "1.0.0"}' > ~/kit/plugin.json
	for i in $(seq $FILES); do head -c 64000 /dev/urandom > ~/kit/$i; done
	"$SUPERVISOR" run -- sh -c "seq $((N / 5)) | xargs touch; cat ~/.claude.json; true" 2> /dev/null`

var otherCommands = []string{
	"version", "completion -- supervisor plugin im", "explain read 1", "explain command ls", "trust show", "approve --list",
	"log", "log --verify", "log --suggest", "log --changes", "plugin validate ../kit", "plugin import ../kit", "plugin review kit",
	"setup claude --print", "doctor",
}

// measureCommands times the commands that have no baseline, on a small and on a large input.
func measureCommands(folder, supervisor string) error {
	var times [2][]float64
	for i, size := range [...]struct{ things, files int }{{100, 1}, {100_000, 127}} {
		home := fmt.Sprint(filepath.Dir(folder), "/home", size.things)
		shell := func(script string) error {
			cmd := exec.Command("bash", "-ec", script)
			cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + home, "SUPERVISOR=" + supervisor, fmt.Sprint("N=", size.things), fmt.Sprint("FILES=", size.files)}
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", script, err, out)
			}
			return nil
		}
		if err := errors.Join(fillLog(home, size.things), shell(furnish)); err != nil {
			return err
		}
		for _, command := range otherCommands {
			var took []time.Duration
			for range 3 {
				start := time.Now()
				if err := shell(`cd ~/project; exec "$SUPERVISOR" ` + command + " > /dev/null"); err != nil {
					return err
				}
				took = append(took, time.Since(start))
			}
			times[i] = append(times[i], median(took))
		}
	}
	fmt.Printf("\n%-44s %12s %12s\n", "other commands", "small", "large")
	for i, command := range otherCommands {
		fmt.Printf("%-44s %9.1f ms %9.1f ms\n", command, times[0][i], times[1][i])
	}
	return nil
}

func fillLog(home string, records int) error {
	log, err := audit.Open(home + "/" + audit.Folder)
	for id := 0; err == nil && id < records; id++ {
		err = log.Call(audit.Call{ID: uint64(id), Tool: "bash", Target: "go test ./..."})
	}
	return errors.Join(err, log.Close())
}
