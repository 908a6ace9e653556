//go:build software

package container_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"supervisor/test/containerd"
	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

func TestAnyImageWorks(t *testing.T) {
	bothUsers(t, func(h *host) {
		bare := h.image(nil, h.bareLayer())
		h.expect("supervisor run --image "+bare+" -- /tool version", 0, "supervisor devel")
		h.expect("supervisor run --image "+bare+" -- sh -c true", 127, "not found in the image")
		h.expect("cp $BIN/supervisor own; supervisor run --image "+h.image(nil)+" -- ./own version", 0, "supervisor devel")

		// The workspace and home lie in /var/tmp.
		linked := h.image(nil, h.bareLayer(), h.layer(fstest.MapFS{"var": link("/data"), "tmp": link("/data"), "run": file(0o644, ""), "data/x": file(0o644, "")}))
		h.expect("supervisor run --image "+linked+" -- /tool explain read /nothing; [ $? -lt 125 ]", 0)

		call := h.serve("--image", bare)
		h.want(call("read_file", client.Args{"path": "notes.txt"}), "plain")
		h.want(call("read_file", client.Args{"path": ".env"}), "secret-file")
		h.want(call("bash", client.Args{"command": "true"}), "neither bash nor sh")

		call = h.serve("--image", h.image(nil, debian, h.layer(fstest.MapFS{"usr/bin/.wh.bash": file(0o644, "")})))
		h.want(call("bash", client.Args{"command": "echo $0 $((6 * 7))"}), "sh 42", "has no bash")
	})
}

func TestTheImageGivesTheToolchain(t *testing.T) {
	bothUsers(t, func(h *host) {
		image := h.image([]string{"PATH=/kit/bin:" + h.Home + "/sdk/bin:/usr/bin", "GOPATH=/go", "FLAVOUR=image", "OTHER=image", "HOME=/elsewhere"},
			debian, h.layer(fstest.MapFS{
				"kit/bin/one": script("echo 1"), "go/pkg/mod/shipped": file(0o644, "shipped"),
				h.Home[1:] + "/sdk/bin/two": script(`cat "${0%/*}/../text"`), h.Home[1:] + "/sdk/text": file(0o644, "2"),
			}))
		h.Env = append(h.Env, "JAVA_HOME=/usr/lib/jvm", "GOFLAGS=-mod=vendor", "CI=true", "OTHER=host", "IMAGE="+image)
		h.expect(`supervisor run --image $IMAGE --env OTHER -- sh -c '
			echo "[$(one) $(two) $FLAVOUR $OTHER $CI $JAVA_HOME$GOFLAGS]" $HOME $(cat /go/pkg/mod/shipped)
			echo kept > /go/pkg/mod/added; touch ~/new made; getent passwd $(id -u); getent hosts localhost'
			is $(stat -c %u made) $(id -u)`, 0, "[1 2 image host true ] "+h.Home+" shipped", "::"+h.Home+":", "localhost")
		h.expect(`supervisor run --image $IMAGE -- cat /go/pkg/mod/added`, 0, "kept")
		out := h.expect(`supervisor run --image $IMAGE -- touch /kit/x /usr/x`, 1, "Read-only", "build it into the image")
		if strings.Contains(out, "--add-dir") {
			h.Error(out)
		}
		h.wantClean()
	})
}

func TestAnImageChoosesNothingOnTheHost(t *testing.T) {
	bothUsers(t, func(h *host) {
		outside := h.Top + "/elsewhere"
		env := []string{"PATH=/usr/bin:" + outside}
		for _, name := range strings.Fields("GOMODCACHE GOROOT VIRTUAL_ENV XDG_CONFIG_HOME XDG_CACHE_HOME") {
			env = append(env, name+"="+outside)
		}
		// One of these leads to the workspace's .env while init builds the jail.
		for stage := range 8 {
			target := "/dev/supervisor/" + string(rune('0'+stage))
			image := h.image(env, debian, h.layer(fstest.MapFS{"etc/hosts": link(target + "/.env"), "peek": link(target)}))
			out := h.expect("supervisor run --image "+image+" -- cat notes.txt ../elsewhere/private.txt /etc/hosts /peek/.env", 1, "plain")
			if strings.Contains(out, h.Secret) {
				h.Fatal(out)
			}
			h.expect(`is "$(cat .env)" "TOKEN=$SECRET"`, 0)
		}
		moved := h.image(nil, h.bareLayer(), h.layer(fstest.MapFS{"dev": link("/shown/dev"), "shown/dev": file(fs.ModeDir|0o755, "")}))
		h.expect("supervisor run --image "+moved+" -- /tool version", 125)
	})
}

// registry serves an image as team/tool:1, and calls pause in the middle of its last layer.
func registry(t *testing.T, image containerd.Image, pause func(*http.Request)) (address string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for i, blob := range image {
			if name := path.Base(r.URL.Path); !strings.HasPrefix(r.URL.Path, "/v2/team/tool/") || (name != blob.Digest.String() && (i > 0 || name != "1")) {
				continue
			}
			w.Header().Set("Content-Type", blob.MediaType)
			w.Header().Set("Docker-Content-Digest", blob.Digest.String())
			if i == len(image)-1 {
				w = &pausing{ResponseWriter: w, left: blob.Size / 2, pause: func() { pause(r) }}
			}
			http.ServeContent(w, r, "", time.Time{}, blob.Reader())
			return
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

type pausing struct {
	http.ResponseWriter
	left  int64
	pause func()
}

func (p *pausing) Write(data []byte) (int, error) {
	if p.left > 0 && p.left <= int64(len(data)) {
		p.pause()
	}
	p.left -= int64(len(data))
	return p.ResponseWriter.Write(data)
}

func TestPull(t *testing.T) {
	bothUsers(t, func(h *host) {
		program, err := os.ReadFile(h.bin + "/supervisor")
		h.must(err)
		// The mark makes it a layer that the daemon does not have yet.
		image := containerd.NewImage(nil, h.layer(fstest.MapFS{"tool": {Mode: 0o755, Data: program}, "mark": file(0o644, h.Top)}))
		stuck := registry(h.T, image, func(r *http.Request) {
			_ = os.WriteFile(h.Work+"/step-half", nil, 0o644) // the script fails without it
			<-r.Context().Done()
		})
		h.expect("supervisor run --image "+stuck+"/team/tool:1 -- /tool version 2> said & await half\n"+
			"until grep -q ' of .* MB' said; do sleep 0.1; done; kill -KILL $!; cat said", 0, "pulling "+stuck)
		h.must(shared.AwaitClean(harness.Timeout / 4))

		address := registry(h.T, image, func(*http.Request) {})
		h.expect("supervisor run --image "+address+"/team/tool:1 -- /tool version > out; cat out; is $(wc -l < out) 1", 0, "pulled "+address, "supervisor devel")
		if out := h.expect("supervisor run --image "+address+"/team/tool:1 -- /tool version", 0); strings.Contains(out, "pull") {
			h.Error(out)
		}
		h.expect("supervisor run --image "+address+"/team/other -- true", 125, "team/other:latest", "not found", "check the name")
		h.expect("supervisor run --image 'Not a name' -- true", 125, "write a name such as")
		h.expect("supervisor run --backend container -- true", 125, "--image REF")
		h.wantClean()
	})
}

const mcpServer = `#!/usr/bin/python3
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "own", "version": "1"}},
        "tools/list": {"tools": [{"name": "where", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "in %s, workspace %s" % (os.environ["PLACE"], os.path.exists(sys.argv[1]))}]},
    }.get(request.get("method"))
    if "id" in request:
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
`

func TestAServerHasAnImageOfItsOwn(t *testing.T) {
	bothUsers(t, func(h *host) {
		image := h.image([]string{"PATH=/app", "PLACE=its image"}, debian, h.layer(fstest.MapFS{"app/server": file(0o755, mcpServer)}))
		h.Must(`mkdir -p ~/.config/supervisor; cat > ~/.config/supervisor/config.toml <<END
[[mcp_servers]]
name = "own"
transport = "stdio"
command = "server"
args = ["$PWD/notes.txt"]
image = "` + image + `"
END`)
		h.want(h.serve()("own_where", client.Args{}), "in its image, workspace False")
	})
}
