package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"supervisor/test/containerd"
	"supervisor/test/mcp/client"
)

// measureContainer times a start against ctr's, and a warm call against bubblewrap's start, on a daemon of its own.
func measureContainer(folder, supervisor string) (err error) {
	if os.Geteuid() != 0 {
		fmt.Println("container: not measured, since only root can start a containerd")
		return nil
	}
	daemon, err := containerd.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()
	if _, err := daemon.ImportDebian(); err != nil {
		return err
	}
	jailed := func(verb string, args ...string) *exec.Cmd {
		cmd := exec.Command(supervisor, slices.Concat([]string{verb, "--image", containerd.Debian}, args)...)
		cmd.Dir, cmd.Env = folder, append(os.Environ(), daemon.Env()...)
		return cmd
	}
	serial := 0
	err = compare("container start, against ctr run", 40, 1, 1.3, func() error {
		serial++
		return daemon.Command("run", "--rm", "docker.io/library/"+containerd.Debian, "bench-"+strconv.Itoa(serial), "bash", "-c", "true").Run()
	}, func() error { return jailed("run", "--", "bash", "-c", "true").Run() })
	if err != nil {
		return err
	}

	server, err := client.Start(jailed("serve", "--auto-approve"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	call := client.Call(1, "bash", client.Args{"command": "true"})
	wrapped := append(strings.Fields(bubblewrap), bash("true")...)
	return compare("warm bash in it, against bubblewrap", 40, 5, 0.5, func() error { return exec.Command(wrapped[0], wrapped[1:]...).Run() }, func() error {
		line, err := server.Exchange(call)
		if m, _ := client.Parse(line); err == nil && (m.Result == nil || m.Result.IsError) {
			return fmt.Errorf("bash failed: %.300s", line)
		}
		return err
	})
}
