package mcpserve

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/hostrule"
)

// Address is where to listen: a loopback port or a Unix socket.
type Address struct {
	// Socket is an absolute path, or empty for a port.
	Socket string
	port   netip.AddrPort
}

// ParseAddress reads PORT, HOST:PORT or unix:PATH. No name is ever resolved.
func ParseAddress(text string) (Address, error) {
	if path, ok := strings.CutPrefix(text, "unix:"); ok && path != "" {
		absolute, err := filepath.Abs(path)
		if err == nil && len(absolute) >= len(unix.RawSockaddrUnix{}.Path) {
			err = errors.New("the path is too long for a socket; choose a shorter one")
		}
		return Address{Socket: absolute}, err
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "localhost", text
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return Address{}, errors.New("expected PORT, 127.0.0.1:PORT or unix:PATH")
	}
	if !hostrule.IsLoopback(host) {
		return Address{}, errors.New("only loopback is served; use 127.0.0.1:" + port)
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return Address{port: netip.AddrPortFrom(ip, uint16(number))}, nil
}

// Listener is an open address and the token that its clients need.
type Listener struct {
	// Location tells a person where to connect.
	Location string
	// TokenFile holds the token while the listener is open.
	TokenFile string
	listener  net.Listener
	token     string
}

// Listen opens the address and writes a new token to a file in tokenFolder. The
// token is never printed: standard error may be a file that the jail can read.
//
// Precondition: the jail can reach neither the socket nor the folder.
func Listen(address Address, tokenFolder string) (*Listener, error) {
	l := &Listener{token: rand.Text()}
	var name string
	var err error
	if address.Socket != "" {
		if l.listener, err = listenOnSocket(address.Socket); err != nil {
			return nil, err
		}
		l.Location = "unix:" + address.Socket + " at " + endpoint
		name = fmt.Sprintf("unix-%.8x", sha256.Sum256([]byte(address.Socket)))
	} else {
		if l.listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address.port)); err != nil {
			return nil, err
		}
		name = l.listener.Addr().String()
		l.Location = "http://" + name + endpoint
	}
	l.TokenFile = filepath.Join(tokenFolder, name)
	if err := writeToken(l.TokenFile, l.token); err != nil {
		l.Close()
		return nil, fmt.Errorf("cannot store the token: %w", err)
	}
	return l, nil
}

func listenOnSocket(path string) (net.Listener, error) {
	// The socket's file takes this mode, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var chmodErr error
		err := raw.Control(func(fd uintptr) { chmodErr = unix.Fchmod(int(fd), 0o600) })
		return errors.Join(err, chmodErr)
	}}
	listener, err := config.Listen(context.Background(), "unix", path)
	if errors.Is(err, unix.EADDRINUSE) && isAbandoned(path) && os.Remove(path) == nil {
		return config.Listen(context.Background(), "unix", path)
	}
	return listener, err
}

// isAbandoned reports whether path is a socket that a killed server left behind.
func isAbandoned(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return errors.Is(err, unix.ECONNREFUSED)
}

func writeToken(path, token string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	_ = os.Remove(path) // one left by a killed server; if it stays, the open fails
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(token + "\n")
	return errors.Join(err, file.Close())
}

// Close removes the token's file and the socket.
func (l *Listener) Close() {
	_ = os.Remove(l.TokenFile) // a token is worthless without its server
	_ = l.listener.Close()     // serving may have closed it
}
