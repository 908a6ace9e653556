package limits_test

import (
	"strings"
	"testing"

	"supervisor/test/mcp/client"
)

// survives runs a command that meets a limit, beside a background job.
func (s server) survives(command, key string) {
	s.Helper()
	s.call("process_start", client.Args{"command": "echo kept > ~/mark; exec cat"}, `"status":"running"`)
	s.bash(command, `"limit":"`+key+`"`, "or ask the user to raise it")
	s.call("process_write", client.Args{"process_id": "p1", "text": "alive\n"})
	s.call("process_output", client.Args{"process_id": "p1", "wait_seconds": 30}, "alive", `"status":"running"`)
	s.bash("cat ~/mark notes.txt", `kept\nplain`, `"returncode":0`)
	s.logged(key)
}

func TestABuildDiesAlone(t *testing.T) {
	for key, command := range map[string]string{
		"limits.memory = '96M'":      "python3 load.py memory 160 30",
		"limits.call.memory = '96M'": "python3 load.py memory 160 30",
		"limits.processes = 20":      "python3 load.py threads 80 30",
		"limits.call.processes = 20": "python3 load.py threads 80 30",
		"limits.call.cpu_time = 2":   "python3 load.py cpu 30",
	} {
		name, _, _ := strings.Cut(key, " ")
		t.Run(name, func(t *testing.T) { each(t, key, func(h *host) { h.serve().survives(command, name) }) })
	}
}

func TestABackgroundJobNamesItsLimit(t *testing.T) {
	each(t, "limits.call.memory = '96M'", func(h *host) {
		s := h.serve()
		s.call("process_start", client.Args{"command": "python3 load.py memory 160 30"})
		s.call("process_output", client.Args{"process_id": "p1", "wait_seconds": 30}, `"status":"killed"`, `"limit":"limits.call.memory"`, "was ended by")
	})
}

func TestASpentJailStartsNothing(t *testing.T) {
	each(t, "limits.cpu_time = 2", func(h *host) {
		s := h.serve()
		s.bash("python3 load.py cpu 30", `"limit":"limits.cpu_time"`)
		h.eventually("the next command is refused", func() bool {
			return strings.Contains(s.call("bash", client.Args{"command": "true"}), "the jail has used up limits.cpu_time = 2s")
		})
		s.call("read_file", client.Args{"path": "notes.txt"}, "plain")
	})
}
