package servers_test

import (
	"os"
	"path/filepath"
	"testing"

	"supervisor/test/harness"
)

// install copies the npm packages to $TOP/packages, since the machine's user may not reach this folder.
func (h *host) install() {
	harness.Need(h, "/usr/bin/node")
	modules, err := filepath.Abs("node_modules")
	if _, absent := os.Stat(modules); err != nil || absent != nil {
		harness.Missing(h, `the servers from npm; run "scripts/install-tools test"`)
	}
	h.must(os.CopyFS(h.Top+"/packages/node_modules", os.DirFS(modules)))
}

func fromNpm(name, program string, keys ...string) string {
	return server(name, append(keys, `command = "$TOP/packages/node_modules/.bin/`+program+`"`, `readable = ["$TOP/packages"]`)...)
}

func TestTheReferenceServers(t *testing.T) {
	everywhere(t, func(h *host) {
		h.install()
		h.Env = append(h.Env, "INHERITED=made-up-variable")
		h.configure(h.fileSecret("OWN", "first-made-up-value"), h.fileSecret("OTHERS", "second-made-up-value"),
			fromNpm("everything", "mcp-server-everything", `secrets = ["OWN"]`),
			fromNpm("files", "mcp-server-filesystem", `args = ["{workspace}"]`, `workspace = "write"`, `secrets = ["OTHERS"]`))
		s := h.serve()

		harness.Want(h, s.call("everything_echo", args{"message": "hello"}), "hello")
		variables := s.call("everything_get-env", args{})
		harness.Want(h, variables, `"OWN": "[secret OWN]"`)
		harness.WantNo(h, variables, "made-up", "OTHERS", "INHERITED")

		harness.Want(h, s.call("files_read_text_file", args{"path": h.Work + "/notes.txt"}), "plain")
		s.call("files_write_file", args{"path": h.Work + "/new.txt", "content": "written"})
		harness.Want(h, h.Must("cat new.txt"), "written")
		for tool, with := range map[string]args{
			"files_read_text_file": {"path": h.Work + "/.env"},
			"files_move_file":      {"source": h.Work + "/.env", "destination": h.Work + "/moved"},
			"files_write_file":     {"path": h.Work + "/.git/hooks/pre-commit", "content": "planted"},
		} {
			text, _ := s.try(tool, with)
			harness.Want(h, text, "EACCES")
			harness.WantNo(h, text, h.Secret)
		}
		harness.Await(h, h.denied, "read "+h.Work+"/.env (rule secret-file", "in the server files")
	})
}
