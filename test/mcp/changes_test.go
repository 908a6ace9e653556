package mcp_test

import (
	"strings"
	"testing"
)

func TestChangesOfJobsAndGrantedPathsAreListed(t *testing.T) {
	eachSetup(t, func(h *host) {
		outside := h.Top + "/elsewhere"
		s := h.serve()
		write := args{"path": outside + "/by-tool.sh", "content": "x"}
		s.fails("write_file", write, "waiting")
		h.answer("session", "write /elsewhere/by-tool.sh")
		s.ok("write_file", write)
		command := "echo x > " + outside + "/by-command.sh"
		s.refused(command)
		h.answer("session", "write_folder /elsewhere")
		s.works(command)
		s.ok("process_start", args{"command": "until [ -e go ]; do sleep 0.05; done; echo x > by-job.sh; sleep 600"})
		h.write("go", "")
		h.eventually("the job's change is listed", func() bool { return strings.Contains(h.Shell("supervisor log --changes").Output, "by-job.sh") })
		h.want(h.Must("supervisor log --changes"), "by-tool.sh", "by-command.sh")
	})
}
