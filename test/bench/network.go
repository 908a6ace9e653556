package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	downloadBytes = 1 << 30
	connections   = 1000
	outputBytes   = 256 << 20
)

// serveBytes answers "s" with one byte, and "l" with downloadBytes.
func serveBytes(listener net.Listener) {
	block := make([]byte, 256<<10)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			var asked [1]byte
			_, err := conn.Read(asked[:])
			for sent := 0; err == nil && asked[0] == 'l' && sent < downloadBytes; sent += len(block) {
				_, err = conn.Write(block)
			}
			_, _ = conn.Write(asked[:]) // the client reports what is missing
		}()
	}
}

// fetch asks the server at address for something, through a CONNECT proxy if there is one, and returns how much came.
func fetch(address, proxy, what string) (int64, error) {
	first := address
	if proxy != "" {
		first = strings.TrimPrefix(proxy, "http://")
	}
	conn, err := net.Dial("tcp", first)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	in := bufio.NewReader(conn)
	if proxy != "" {
		fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
		for line := ""; line != "\r\n" && err == nil; {
			line, err = in.ReadString('\n')
		}
	}
	fmt.Fprint(conn, what)
	buffer, total := make([]byte, 256<<10), int64(0)
	for err == nil {
		var n int
		n, err = in.Read(buffer)
		total += int64(n)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return total, err
}

// actAsClient prints the time of a download and the median time of a short connection, in ms.
func actAsClient(address string) error {
	timed := func(rounds int, what string, size int64) (float64, error) {
		var times []time.Duration
		for range rounds {
			start := time.Now()
			if got, err := fetch(address, os.Getenv("HTTPS_PROXY"), what); err != nil || got != size {
				return 0, errors.Join(fmt.Errorf("got %d of %d bytes", got, size), err)
			}
			times = append(times, time.Since(start))
		}
		return median(times), nil
	}
	short, err := timed(connections, "s", 1)
	if err != nil {
		return err
	}
	long, err := timed(3, "l", downloadBytes+1)
	fmt.Println(long, short)
	return err
}

func measureTunnel(folder, supervisor string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go serveBytes(listener)
	client, err := os.Executable()
	if err != nil {
		return err
	}
	address := listener.Addr().String()
	var long, short [2]float64
	for i, prefix := range [...][]string{nil, {supervisor, "run", "--allow-host", address, "--add-dir", filepath.Dir(client), "--"}} {
		args := slices.Concat(prefix, []string{client, "-fetch", address})
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env, cmd.Stderr = folder, append(os.Environ(), "HTTPS_PROXY="), os.Stderr
		out, err := cmd.Output()
		if err == nil {
			_, err = fmt.Sscan(string(out), &long[i], &short[i])
		}
		if err != nil {
			return err
		}
	}
	printRatio("1 GiB through a tunnel", long[0], long[1], 2)
	added := short[1] - short[0]
	fmt.Printf("%-38s %9.2f ms %9.2f ms %+5.2f ms  +1 ms  %s\n", "a connection through a tunnel", short[0], short[1], added, verdict(added < 1))
	return nil
}

// measureRedaction sends source code through a pipe. The time includes the jail's start.
func measureRedaction(folder, supervisor string) error {
	text, err := os.ReadFile("test/bench/main.go")
	if err != nil {
		return err
	}
	const sources = "[secrets]\nuse = [\"ONE\", \"TWO\"]\nONE.env = \"FIRST\"\nTWO.env = \"SECOND\"\n"
	policy := folder + "-secrets.toml"
	if err := errors.Join(os.WriteFile(folder+"/output", bytes.Repeat(text, outputBytes/len(text)), 0o644), os.WriteFile(policy, []byte(sources), 0o644)); err != nil {
		return err
	}
	defer os.Remove(folder + "/output") //nolint:errcheck // the whole folder goes at the end
	var times [2][]time.Duration
	for range 5 {
		for i, prefix := range [...]string{"", supervisor + " run --policy " + policy + " -- "} {
			cmd := exec.Command("bash", "-o", "pipefail", "-c", prefix+"cat output | cat > /dev/null")
			cmd.Dir, cmd.Stderr = folder, os.Stderr
			cmd.Env = append(os.Environ(), "FIRST=made-up-4f9c2a7e1b8d3065", "SECOND=err_madeUpTokenForTheBenchmark0123456789")
			start := time.Now()
			if err := cmd.Run(); err != nil {
				return err
			}
			times[i] = append(times[i], time.Since(start))
		}
	}
	bare := median(times[0])
	const at500MBps = outputBytes / 500e3
	printRatio("256 MiB of output, redacted", bare, median(times[1]), max(3, at500MBps/bare))
	return nil
}
