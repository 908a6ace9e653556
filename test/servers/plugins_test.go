package servers_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"supervisor/test/harness"
)

// enablePlugin enables "kit", whose server kit_s is the probe unless its keys name another command. It returns the review.
func (h *host) enablePlugin(permissions string, keys args) string {
	h.Helper()
	declared := args{"id": "s", "command": "./probe", "permissions": []string{"mcp.start"}}
	maps.Copy(declared, keys)
	manifest, err := json.Marshal(args{"id": "kit", "name": "Kit", "version": "1.0.0", "permissions": strings.Fields("mcp.start " + permissions), "mcp": []args{declared}})
	h.must(err)
	h.write("kit/plugin.json", string(manifest))
	return h.Must(`cp $TOP/bin/probe $TOP/kit; supervisor plugin import $TOP/kit
		supervisor plugin review kit | tee $TOP/review; eval "$(tail -1 $TOP/review)"`)
}

// await is for the plugin's server, which may be starting.
func (s *session) await(command, part string) {
	s.Helper()
	harness.Eventually(s, command+" gives "+part, func() bool {
		text, _ := s.try("kit_s_sh", s.command(command))
		return strings.Contains(text, part)
	})
}

func TestAPluginsServerReachesOnlyTheHostsThatItLists(t *testing.T) {
	everywhere(t, func(h *host) {
		answer := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }
		listed, shells := h.web(answer), h.web(answer)
		harness.Want(h, h.enablePlugin("network.access", args{"hosts": []string{listed.Listener.Addr().String()}}), "WARNING: it reaches this machine")
		s := h.serve("--allow-host", shells.Listener.Addr().String())
		s.await("curl -sf "+listed.URL, "reached")
		s.cannot("kit_s", "curl -sf "+shells.URL)
		harness.Want(h, s.call("bash", s.command("curl -sf "+shells.URL)), "reached")
		harness.WantNo(h, s.call("bash", s.command("curl -sf "+listed.URL+" || true")), "reached")
	})
}

func TestNpxFetchesAPluginsServer(t *testing.T) {
	everywhere(t, func(h *host) {
		h.publish("https://registry.npmjs.org")
		config, _ := h.registry("registry.npmjs.org")
		h.configure(config)
		harness.Want(h, h.enablePlugin("network.access", args{"command": "npx", "args": []string{"probe"}, "hosts": []string{"registry.npmjs.org"}}), ".npmrc")
		h.serve().await("echo $npm_command", "exec")
	})
}

func TestAPluginsSecretIsReplacedAndWithdrawnWhileItsServerRuns(t *testing.T) {
	h := ordinary(t)
	h.StartKeyring()
	h.enablePlugin("", args{"environment": []args{{"name": "NEEDED", "secret": true, "required": true}, {"name": "EXTRA", "secret": true}}})
	h.Must("echo old-made-up-value | supervisor plugin configure kit NEEDED; echo $SECRET | supervisor plugin configure kit EXTRA")
	s := h.serve()
	s.await("printf %s $NEEDED | sha256sum", digest("old-made-up-value"))
	harness.Want(h, h.Must("echo new-made-up-value | supervisor plugin configure kit NEEDED"), "restarting")
	s.await("printf %s $NEEDED | sha256sum", digest("new-made-up-value"))
	harness.Want(h, s.can("kit_s", "echo $EXTRA"), "[secret EXTRA]")
	h.Must("supervisor plugin configure kit --unset EXTRA")
	s.await("echo ${EXTRA:-without}", "without")
	h.Must("supervisor plugin configure kit --unset NEEDED")
	s.awaitSaid(`store it with "supervisor plugin configure kit NEEDED"`)
}

func TestExplainKnowsAPluginsServers(t *testing.T) {
	h := ordinary(t)
	h.enablePlugin("workspace.read network.access", args{"hosts": []string{"a.example.com"}, "environment": []args{{"name": "REGION"}}})
	h.Must("supervisor plugin configure kit REGION=$SECRET")
	all := h.Must("supervisor explain")
	harness.Want(h, all, `mcp_servers.kit_s.command: "./probe"  (the plugin kit)`)
	harness.WantNo(h, all, h.Secret)
	for question, verdict := range map[string]string{
		"read notes.txt": "allow", "write notes.txt": "deny", "read .git/HEAD": "deny", "host a.example.com": "allow", "host b.example.com": "deny",
	} {
		said := h.Shell("supervisor explain --server kit_s " + question).Output
		if harness.Want(h, said, verdict+": "); verdict == "deny" {
			harness.Want(h, said, "remedy: the plugin kit ")
		}
	}
}

func TestAManifestCannotOpenAProgramOfTheUsers(t *testing.T) {
	everywhere(t, func(h *host) {
		h.configure(probe("own"))
		h.enablePlugin("", args{"command": h.Top + "/bin/probe"})
		s := h.serve()
		s.can("own", "true")
		// A plugin's server cannot be given more time, so an earlier start may have failed for lack of it.
		harness.Await(h, s.said, `"kit_s" (the plugin kit) has failed`, h.Top+"/bin/probe")
	})
}

func TestAPluginsServerCannotTakeTheNameOfTheUsers(t *testing.T) {
	h := ordinary(t)
	h.configure(probe("kit_s"))
	h.enablePlugin("", nil)
	harness.Want(h, h.Shell("supervisor serve < /dev/null").Output, "config.toml:1", "the plugin kit", "have the same name")
}

func TestAWorktreeHasThePluginsOfItsRepository(t *testing.T) {
	everywhere(t, func(h *host) {
		h.enablePlugin("workspace.write", nil)
		s := h.serve("--worktree", "topic")
		tree := h.Must("supervisor run --worktree topic -- pwd")
		s.await("cat "+tree+"/notes.txt", "plain")
		s.cannot("kit_s", "cat "+h.Work+"/notes.txt", "cat "+h.Work+"/.git/HEAD")
	})
}

func TestAPluginsDataLastsForRootInAnotherUsersWorkspace(t *testing.T) {
	for _, setup := range []harness.Setup{{Root: true}, {Root: true, Backend: harness.Seccomp}} {
		t.Run(setup.String(), func(t *testing.T) {
			h := newHost(t, setup)
			h.Must(fmt.Sprintf("chmod 755 $TOP; chown -R %d:%[1]d .", harness.Nobody))
			h.enablePlugin("artifact.write", nil)
			s := h.serve()
			if h.Setup.SharesHost() { // only a mount leads that user into root's store
				s.awaitSaid("cannot reach it without namespaces")
				return
			}
			s.await("id -u > $PLUGIN_DATA/kept && echo written", "written")
			s.close()
			h.serve().await("cat $PLUGIN_DATA/kept", fmt.Sprint(harness.Nobody))
		})
	}
}
