package egress

import (
	"context"
	"net"
	"net/netip"
	"testing"
)

func TestTheJailsOwnServersNeedNoGate(t *testing.T) {
	server := webServer(t, mirror)
	var w *world
	w = newWorld(t, "", Config{Inside: Inside{
		Hosts: "# 127.0.0.1 b.test\n\n127.0.1.1\tBox box.test # b.test\n10.0.0.1 lan.test\n127.0.0.1 localhost\nnonsense b.test\n",
		Connect: func(_ context.Context, address netip.AddrPort) net.Conn {
			if w.note("inside", address); address.Port() != 7 {
				return nil
			}
			conn, _ := net.Dial("tcp", server) // nil fails the test
			return conn
		},
	}})
	for host, address := range map[string]string{"box": "127.0.1.1", "127.0.0.2": "127.0.0.2", "app.localhost": "127.0.0.1", "0.0.0.0": "0.0.0.0"} {
		c := w.client()
		for range 2 {
			c.say(get("http://"+host+":7/")).answer("200 ", "GET "+host)
		}
		w.expect("inside " + address + ":7")
		w.client().say(connectLine(host + ":7")).hear(string(established)).say(get("/", "Host: x")).answer("200 ")
		w.expect("inside " + address + ":7")
	}
	for target, events := range map[string]string{"localhost:8": "inside 127.0.0.1:8, inside [::1]:8, ", "b.test:7": "", "lan.test:7": "", "10.0.0.1:7": ""} {
		w.client().say(connectLine(target)).answer("403 ")
		w.expect(events + "host " + target)
	}
}
