package mcp_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

func TestTheShellFollowsAReplacedSecret(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	const old = "an-old-made-up-value"
	address := servers.HTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := r.Header.Get("X-Token")
		fmt.Fprintf(w, "old=%t new=%t %s %s", given == old, given == h.Secret, given, old)
	}))
	h.write(h.Home+"/.config/supervisor/config.toml", "[secrets.TOKEN]\nfile = \"~/token\"\n")
	h.write(h.Home+"/token", old)
	s := h.serve("--secret", "TOKEN@"+address)
	send := `curl -sS -H "X-Token: $TOKEN" ` + address + ` | tee -a echoed`
	replace := func(value, wanted string) {
		h.Helper()
		h.write(h.Home+"/token", value)
		h.Must("supervisor secret reload TOKEN")
		h.eventually("the host sees "+wanted, func() bool { return strings.Contains(s.works(send), wanted) })
	}
	h.want(s.works(send), "old=true")

	replace(h.Secret, "new=true")
	h.write("committed.txt", old+" "+h.Secret)
	h.want(s.bash("cat committed.txt").text, "[secret TOKEN] [secret TOKEN]")
	h.wantNo(h.read("echoed"), old, h.Secret)

	for _, unusable := range []string{"", "short"} {
		replace(unusable, "old=false new=false")
		replace(h.Secret, "new=true")
	}
	harness.Await(h, s.said, "the placeholder in TOKEN does not work for now")
	s.killInit()
	h.want(s.works(send), "new=true")
}

func TestASecretFileIsNeverAskedForWithAHost(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	address := servers.HTTP(t, servers.Files{"/": "fetched"})
	s := h.serve()
	install := "cat .env; curl -fsS --noproxy '' " + address
	s.bash(install)
	h.answer("session", "host "+address)
	o := s.bash(install)
	h.want(o.text, "fetched")
	h.wantNo(o.text, h.Secret)
	h.want(h.approve("--list"), "can reveal every real value")
	h.answer("no", "read /work/.env")
}
