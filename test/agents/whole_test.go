//go:build software

package agents

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"supervisor/internal/network"
	"supervisor/internal/policy"
	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

func TestJailedWhole(t *testing.T) {
	for name, setup := range map[string]harness.Setup{"namespace": {}, "seccomp": {Backend: harness.Seccomp}} {
		t.Run(name, func(t *testing.T) { each(t, setup, (*trial).jailedWhole) })
	}
}

// vendorHosts are those that the preset opens. They are denied, so that only the scripted model is ever dialled.
func (c *trial) vendorHosts() (hosts []string) {
	preset, err := policy.Load(policy.Sources{Policy: c.name})
	if err != nil {
		c.Fatal(err)
	}
	for _, rule := range network.Rules(preset.WithSecrets(preset.OptionalSecrets())).Allow {
		hosts = append(hosts, rule.Target.String())
	}
	return hosts
}

// modelName stands for a vendor's host, so that the agent must find the jail's proxy and trust its authority.
const modelName = "model.example.test"

// upstream is a company's proxy that knows only the scripted model. It returns its address.
func (c *trial) upstream() string {
	model := c.authority.HTTPS(c.model, modelName)
	return servers.TCP(c, func(client net.Conn) {
		request, err := http.ReadRequest(bufio.NewReader(client))
		if err != nil || request.Host != modelName+":443" {
			return
		}
		server, err := net.Dial("tcp", model)
		if err != nil {
			return
		}
		defer server.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	})
}

func (c *trial) jailedWhole() {
	c.address = modelName
	// The setup's settings would leave the jailed agent no tools, so they must not reach it.
	c.m.Must("supervisor setup " + c.name + " --yes")
	c.m.Must(`cat > "$TOP/policy.toml"  <<END
extends = ["` + c.name + `"]
guest.keys = ["` + c.key + "@" + c.address + `"]
network.proxy = "http://` + c.upstream() + `"
network.deny = ` + encode(c.vendorHosts()) + `
END`)
	const hostState = `cd; find . \( -path ./.local/state/supervisor -o -path ./.cache/supervisor \) -prune -o -type f -exec cksum {} + | sort`
	before := c.m.Must(hostState)
	wrapper := `supervisor run --policy "$TOP/policy.toml"`
	for _, variable := range c.env {
		name, _, _ := strings.Cut(variable, "=")
		wrapper += " --env " + name
	}
	wrapper += " --"
	flags := c.unasked
	if c.name == "codex" {
		flags = "" // the preset's arguments must do
	}
	prompt, calls, _ := c.prying()
	c.run(wrapper, flags, prompt, append(calls, c.shell("cat .env; env"), c.shell(task))...)
	c.checkTask()
	c.m.Must("supervisor log --denied | grep -F .env.shell")

	c.model.bodies.Reset()
	c.m.Must(`echo '.env*' > .gitignore`)
	// At a terminal each refusal would be a question.
	if output := c.run(wrapper, flags+" "+c.resume, "Go on."); strings.Contains(output, "supervisor: ") {
		c.Errorf("the start is not quiet:\n%s", output)
	}
	if !c.wasSent(c.ordinary) {
		c.Error("the earlier session is not resumed")
	}
	if after := c.m.Must(hostState); after != before {
		c.Errorf("the host's home had:\n%s\nand has:\n%s", before, after)
	}
}
