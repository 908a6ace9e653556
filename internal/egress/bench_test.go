package egress

import (
	"io"
	"net"
	"testing"
)

// eachWay runs a benchmark against a server directly, and through each kind of tunnel.
func eachWay(b *testing.B, serve func(*stream), run func(b *testing.B, open func() net.Conn)) {
	server := rawServer(b, serve)
	w := newWorld(b, "a.test", Config{})
	w.servers[public+":7"] = server
	for _, way := range []struct{ name, address, opening, success string }{
		{"direct", server, "", ""},
		{"connect", w.start(), connectLine("a.test:7"), string(established)},
		{"socks", w.start(), socksOpening + "\x03\x06a.test\x00\x07", socksSuccess},
	} {
		b.Run(way.name, func(b *testing.B) {
			run(b, func() net.Conn {
				conn, err := net.Dial("tcp", way.address)
				must(b, err)
				if way.opening != "" {
					_, _ = io.WriteString(conn, way.opening)
					_, err = io.ReadFull(conn, make([]byte, len(way.success)))
					must(b, err)
				}
				return conn
			})
		})
	}
}

func BenchmarkDownload(b *testing.B) {
	const size = 256 << 10
	eachWay(b, func(s *stream) {
		for data := make([]byte, size); s.send(data); {
			continue
		}
	}, func(b *testing.B, open func() net.Conn) {
		conn, data := open(), make([]byte, size)
		b.SetBytes(size)
		for b.Loop() {
			_, err := io.ReadFull(conn, data)
			must(b, err)
		}
		must(b, conn.Close())
	})
}

// A connection is opened, carries one byte each way, and is closed.
func BenchmarkConnection(b *testing.B) {
	eachWay(b, func(s *stream) { carry(s, s) }, func(b *testing.B, open func() net.Conn) {
		for b.Loop() {
			conn, data := open(), []byte{0}
			_, _ = conn.Write(data)
			_, err := conn.Read(data)
			must(b, err)
			must(b, conn.Close())
		}
	})
}
