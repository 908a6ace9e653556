package client

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Children returns the processes that pid has started or adopted, zombies too.
func Children(pid int) (children []int) {
	statuses, _ := filepath.Glob("/proc/[0-9]*/status") // the pattern is valid
	for _, status := range statuses {
		if child, _ := strconv.Atoi(filepath.Base(filepath.Dir(status))); Status(child, "PPid") == pid {
			children = append(children, child)
		}
	}
	return children
}

// Status returns a number from a process's status, such as VmRSS in KiB, or -1 if it is gone.
func Status(pid int, field string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	number := -1
	_, _ = fmt.Sscan(rest, &number) // it stays -1
	return number
}
