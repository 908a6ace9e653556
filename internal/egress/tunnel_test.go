package egress

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"supervisor/internal/hostrule"
)

const socksOpening = "\x05\x01\x00\x05\x01\x00"

var socksSuccess = "\x05\x00" + string(replySuccess.bytes())

func TestEveryWayInCarriesEarlyBytesAndHalfCloses(t *testing.T) {
	w := newWorld(t, "a.test:7 "+public+" [2600::1]", Config{})
	server := rawServer(t, echo)
	w.servers[public+":7"], w.servers["[2600::1]:7"] = server, server
	const byName = "host a.test:7, resolve a.test, dial 11.0.0.1:7"
	forward := listen(t, func(ctx context.Context, l net.Listener) error {
		return w.Forward(ctx, l, hostrule.Target{Host: "a.test", Port: 7})
	})
	published := listen(t, func(ctx context.Context, l net.Listener) error {
		return Publish(ctx, l, func(context.Context) (net.Conn, error) { return net.Dial("tcp", server) })
	})
	for _, c := range []struct{ address, opening, success, events string }{
		{w.start(), connectLine("A.test.:7"), string(established), byName},
		{w.start(), socksOpening + "\x03\x06a.test\x00\x07", socksSuccess, byName},
		{w.start(), socksOpening + "\x01\x0b\x00\x00\x01\x00\x07", socksSuccess, "host 11.0.0.1:7, dial 11.0.0.1:7"},
		{w.start(), socksOpening + "\x04\x26" + strings.Repeat("\x00", 14) + "\x01\x00\x07", socksSuccess, "host [2600::1]:7, dial [2600::1]:7"},
		{forward, "", "", byName},
		{published, "", "", ""},
	} {
		for _, early := range []string{"", "early "} {
			if got := connectTo(t, c.address).say(c.opening + early).hear(c.success + "hello\n").say("late ").rest(); got != early+"late bye\n" {
				t.Errorf("%q: got %q", c.opening, got)
			}
			w.expect(c.events)
		}
	}
}

func TestNothingIsResolvedOrDialledBeforeItIsAllowed(t *testing.T) {
	inBubble(t, "*.in.test a.test localhost:7 10.0.0.2:7", func(w *world) {
		w.interfaces = func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP("11.0.0.9")}}, nil }
		w.names = map[string]string{
			"private.in.test": "10.0.0.1", "own.in.test": "11.0.0.9", "mapped.in.test": "::ffff:127.0.0.2", "nat.in.test": "64:ff9b::10.0.0.1",
			"mixed.in.test": "10.0.0.1 10.0.0.2 " + public, "localhost": public,
		}
		for _, c := range []struct{ target, answer, events string }{
			{"b.test:7", "403 supervisor: b.test:7 is not listed; pass --allow-host\n", ""},
			{"localhost:8", "403 ", ""},
			{"private.in.test:7", `403 supervisor: 10.0.0.1 is not public\r\nX: \x1b[2J?` + "\n", ", resolve private.in.test, address 10.0.0.1"},
			{"own.in.test:7", "403 ", ", resolve own.in.test, address 11.0.0.9"},
			{"mapped.in.test:7", "403 ", ", resolve mapped.in.test, address 127.0.0.2"},
			{"nat.in.test:7", "403 ", ", resolve nat.in.test, address 64:ff9b::a00:1"},
			{"none.in.test:7", "502 supervisor: no host is named none.in.test", ", resolve none.in.test"},
			{"mixed.in.test:7", "502 ", ", resolve mixed.in.test, address 10.0.0.1, address 10.0.0.2, dial 10.0.0.2:7, dial 11.0.0.1:7"},
			{"localhost:7", "502 supervisor: cannot connect to localhost:7", ", address 127.0.0.1, address ::1, dial 127.0.0.1:7, dial [::1]:7"},
		} {
			for _, request := range []string{connectLine(c.target), get("http://" + c.target)} {
				w.client().say(request).answer(c.answer)
				w.expect("host " + c.target + c.events)
			}
		}
	})
	w := newWorld(t, "a.test", Config{})
	forward := listen(t, func(ctx context.Context, l net.Listener) error {
		return w.Forward(ctx, l, hostrule.Target{Host: "b.test", Port: 7})
	})
	connectTo(t, forward).rest()
	w.expect("host b.test:7")
}

func TestOnlyATargetWithNoWayIsAskedAbout(t *testing.T) {
	w := newWorld(t, "*.in.test 10.0.0.2:7", Config{})
	w.names = map[string]string{"listed.in.test": "10.0.0.1 10.0.0.2", "public.in.test": "10.0.0.1 " + public, "closed.in.test": "fd00::1 10.0.0.9 10.0.0.8"}
	for name, want := range map[string]string{"listed": "502 ", "public": "502 ", "closed": "10.0.0.8 is not public"} {
		w.client().say(connectLine(name + ".in.test:7")).answer(want)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.asked) != 1 {
		t.Errorf("asked about %v", w.asked)
	}
}

func TestAnAddressThatTheHostHasJustTakenIsItsOwn(t *testing.T) {
	inBubble(t, "a.test", func(w *world) {
		w.piped[public+":7"] = echo
		w.client().say(connectLine("a.test:7")).hear(string(established) + "hello\n")
		w.interfaces = func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP(public)}}, nil }
		w.client().say(connectLine("a.test:7")).answer("403 ")
	})
}

func TestUnknownInterfacesMakeNoAddressPublic(t *testing.T) {
	w := newWorld(t, "a.test", Config{})
	w.interfaces = func() ([]net.Addr, error) { return nil, errors.ErrUnsupported }
	w.client().say(connectLine("a.test:7")).answer("403 ")
}

func TestASilentFamilyCostsOneDelay(t *testing.T) {
	inBubble(t, "a.test", func(w *world) {
		w.names["a.test"] = "2600::1 2600::2 " + public
		w.servers, w.piped[public+":7"] = map[string]string{"[2600::1]:7": "silent", public + ":8": "silent"}, echo
		w.takes(fallbackDelay, func() { w.client().say(connectLine("a.test:7")).hear(string(established) + "hello\n") })
		w.expect("host a.test:7, resolve a.test, dial [2600::1]:7, dial 11.0.0.1:7")
		w.takes(w.limits.connect, func() { w.client().say(connectLine("a.test:8")).answer("502 ", "in time") })
	})
}

func TestSOCKSRefusals(t *testing.T) {
	w := newWorld(t, "a.test", Config{})
	for request, want := range map[string]socksReply{
		socksOpening + "\x03\x06b.test\x00\x07":      replyForbidden,
		socksOpening + "\x03\x06a.test\x00\x07":      replyUnreachable,
		socksOpening + "\x03\x06a.test\x00\x00":      replyFailure,
		socksOpening + "\x03\x08b\x00a.test\x00\x07": replyFailure,
		socksOpening + "\x03\x06a.test\x01":          replyFailure,
		socksOpening + "\x09":                        replyBadAddress,
		"\x05\x01\x00\x05\x03\x00\x01":               replyBadCommand,
	} {
		if got := w.client().say(request).rest(); got != "\x05\x00"+string(want.bytes()) {
			t.Errorf("%q: got %q, want %d", request, got, want)
		}
	}
	w.client().say("\x05\x01\x02").hear("\x05\xff")
}

// More flows than may splice, each with a pause that outlasts a turn.
func TestBulkArrivesWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "a.test", Config{})
	w.servers[public+":7"] = rawServer(t, echo)
	data := make([]byte, 4<<20)
	_, _ = rand.Read(data)
	var clients []client
	for range maxSplices {
		c := w.client().say(connectLine("a.test:7")).hear(string(established) + "hello\n")
		clients = append(clients, c)
		go func() {
			c.send(data[:len(data)/2])
			time.Sleep(spliceTurn * 3 / 2)
			c.send(data[len(data)/2:])
			_ = c.CloseWrite()
		}()
	}
	whole := make(chan bool)
	for _, c := range clients {
		go func() {
			got, _ := io.ReadAll(c)
			whole <- bytes.Equal(bytes.TrimSuffix(got, []byte("bye\n")), data)
		}()
	}
	for range clients {
		if !<-whole {
			t.Error("a flow was changed")
		}
	}
}

func TestAClientBeyondTheLimitIsTurnedAway(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "a.test", Config{})
	w.servers[public+":7"], w.servers[public+":80"] = rawServer(t, echo), webServer(t, mirror)
	w.limits.connections = 3
	tunnel := w.client().say(connectLine("a.test:7")).hear(string(established) + "hello\n")
	slow := w.client().say("GET http://a.test/ HT")
	w.client()
	w.client().say(get("http://a.test/")).answer("503 ", "3 connections")
	slow.rest()
	// The client has its end a moment before its place is free.
	for deadline := time.Now().Add(patience); w.client().say(get("http://a.test/")).answer().StatusCode != http.StatusOK; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no place became free")
		}
	}
	tunnel.say("still").hear("still")
}

func TestOnlyAHeadAndIdlenessAreTimed(t *testing.T) {
	inBubble(t, "a.test", func(w *world) {
		w.piped[public+":7"], w.piped[public+":80"] = echo, func(s *stream) {
			for _, err := readHead(s.in); err == nil; _, err = readHead(s.in) {
				s.send([]byte("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"))
			}
		}
		tunnel := w.client().say(connectLine("a.test:7")).hear(string(established) + "hello\n")
		w.takes(w.limits.handshake, func() { w.client().say("GET http://a.test/ HT").answer("408 ") })
		idle := w.client().say(get("http://a.test/"))
		idle.answer("200 ")
		w.takes(w.limits.idle, func() {
			if rest, err := io.ReadAll(idle); len(rest) > 0 || err != nil {
				w.t.Errorf("an idle client got %q, %v", rest, err)
			}
		})
		tunnel.say("still").hear("still")
	})
}

// shouter stands for an interceptor. It changes "quiet" on the way to port 1.
type shouter struct{ *world }

func (shouter) Wants(target hostrule.Target) bool { return target.Port == 1 }

func (s *shouter) Notice(_ hostrule.Target, sent []byte) { s.note("notice", string(sent[:5])) }

func (shouter) Serve(ctx context.Context, client net.Conn, _ hostrule.Target, dial Dial) {
	defer CloseWith(ctx, client)()
	conn, err := dial(ctx)
	if err != nil {
		return
	}
	defer CloseWith(ctx, conn)()
	join(newStream(client), newStream(conn), func(sent []byte) { copy(sent, bytes.ReplaceAll(sent, []byte("quiet"), []byte("LOUD!"))) })
}

func TestTheInterceptorGetsItsTargetsAndSeesTheStartOfOthers(t *testing.T) {
	interceptor := &shouter{}
	w := newWorld(t, "a.test localhost:1", Config{Interceptor: interceptor})
	interceptor.world = w
	server := webServer(t, mirror)
	w.servers = map[string]string{public + ":1": server, public + ":2": server, "127.0.0.1:1": server}
	inner := get("/quiet", "Host: a.test")
	w.client().say(connectLine("a.test:1") + inner).hear(string(established)).answer("/LOUD!")
	w.expect("host a.test:1, resolve a.test, dial 11.0.0.1:1")
	w.client().say(connectLine("a.test:2") + inner).hear(string(established)).answer("/quiet")
	w.expect("host a.test:2, resolve a.test, dial 11.0.0.1:2, notice GET /")

	c := w.client()
	c.say(get("http://127.0.0.1:1/quiet")).answer("/LOUD!")
	w.expect("host 127.0.0.1:1, address 127.0.0.1, dial 127.0.0.1:1")
	c.say(get("http://a.test:1/quiet")).answer("/quiet")
	c.say(get("http://a.test:1/quiet")).answer("/quiet")
	w.expect("host a.test:1, resolve a.test, dial 11.0.0.1:1, notice GET /, host a.test:1, notice GET /")
	w.client().say(connectLine("b.test:1")).answer("403 ")
}
