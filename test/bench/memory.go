package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	totalOpens   = 1_000_000
	samples      = 10
	targetMB     = 25
	flatWithinMB = 1
)

// openOften pauses after each tenth of its opens, until it is sent a line.
func openOften(count int) error {
	in := bufio.NewReader(os.Stdin)
	for range samples {
		for i := range count / samples {
			fd, err := unix.Open([...]string{"hello.c", "hello.go", "/etc/passwd"}[i%3], unix.O_RDONLY, 0)
			if err != nil {
				return err
			}
			unix.Close(fd)
		}
		fmt.Println()
		if _, err := in.ReadString('\n'); err != nil {
			return err
		}
	}
	return nil
}

func measureMemory(folder, supervisor string) error {
	own, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(supervisor, "run", "--add-dir", filepath.Dir(own), "--", own, "-opens", strconv.Itoa(totalOpens))
	cmd.Dir, cmd.Stderr = folder, os.Stderr
	resume, inErr := cmd.StdinPipe()
	paused, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	var sizes []float64
	for lines := bufio.NewScanner(paused); lines.Scan(); fmt.Fprintln(resume) {
		sizes = append(sizes, residentMB(cmd.Process.Pid))
	}
	if err := cmd.Wait(); err != nil {
		return err
	}
	early, last := sizes[1], sizes[samples-1]
	fmt.Printf("%-38s %9.1f MB %9.1f MB %7s %4d MB  %s\n", "memory after 200,000 and 1M opens", early, last, "", targetMB,
		verdict(last <= targetMB && last-early <= flatWithinMB))
	return nil
}

// residentMB adds up a process and its children, which for the launcher is init.
// Pages that they share count twice.
func residentMB(pid int) (total float64) {
	processes, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range processes {
		status, _ := os.ReadFile(file) // it may have exited
		if _, rest, ok := strings.Cut(string(status), "VmRSS:"); ok && strings.Contains(string(status), fmt.Sprintf("Pid:\t%d\n", pid)) {
			kilobytes, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			total += kilobytes / 1000
		}
	}
	return total
}
