//go:build software

package servers_test

import (
	"os"
	"testing"

	"supervisor/test/containerd"
	"supervisor/test/harness"
)

// viewer answers every call with what it finds. It needs only bash.
const viewer = `while read -r line; do
	[[ $line =~ \"id\":\ *([^,}]+) ]] && id=${BASH_REMATCH[1]} || continue
	case $line in
	*'"initialize"'*) body='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"viewer","version":"1"}}' ;;
	*tools/list*) body='"result":{"tools":[{"name":"look","inputSchema":{"type":"object"}}]}' ;;
	*tools/call*)
		found=$(echo $KEY $(cat $1/notes.txt $1/.env 2>&1))
		body='"result":{"content":[{"type":"text","text":"'$found'"}]}' ;;
	*) body='"error":{"code":-32601,"message":"no such method"}' ;;
	esac
	echo '{"jsonrpc":"2.0","id":'$id,$body'}'
done
`

func TestAnImageSelectsTheContainerBackend(t *testing.T) {
	harness.Need(t, "containerd", "ctr", "runc")
	if os.Geteuid() != 0 {
		harness.Missing(t, "to be run as root")
	}
	h := ordinary(t)
	daemon, err := containerd.Start()
	h.must(err)
	t.Cleanup(func() { h.must(daemon.Stop()) })
	_, err = daemon.ImportDebian()
	h.must(err)
	h.Program = harness.Build(t, 0, "supervisor/cmd/supervisor-containerd", "supervisor/cmd/supervisor-mcp", "supervisor/cmd/supervisor") + "/supervisor"
	h.Env = append(h.Env, daemon.Env()...)
	h.write("bin/viewer", viewer)
	keys := `command = "bash $TOP/bin/viewer {workspace}"` + "\nreadable = ['$TOP/bin']\nimage = '" + containerd.Debian + "'"
	h.configure(h.fileSecret("KEY", h.Secret), server("given", keys, `workspace = "read"`, `secrets = ["KEY"]`), server("bare", keys), probe("plain"))
	s := h.serve()
	harness.Want(h, s.call("given_look", args{}), "[secret KEY] plain", ".env: Permission denied")
	harness.WantNo(h, s.call("bare_look", args{}), "plain", "secret")
	s.can("plain", "true")
	harness.Want(h, h.Must(`supervisor log | grep "server given in"`), ", container,")
	harness.Want(h, h.Must(`supervisor log | grep "server plain in"`), ", namespace,")
	s.close()
	h.must(daemon.AwaitClean(patience))
}
