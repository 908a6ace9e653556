// Command served fetches a word from a server of its own. Go listens with Multipath TCP on every address where it can.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
)

func main() {
	listener, err := net.Listen("tcp", ":0")
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		if conn, err := listener.Accept(); err == nil {
			fmt.Fprint(conn, "served")
			_ = conn.Close() // the client shows what arrived
		}
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err == nil {
		_, err = io.Copy(os.Stdout, conn)
	}
	if err != nil {
		log.Fatal(err)
	}
}
