package sshagent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const (
	// answerTime is for what an agent does by itself.
	answerTime = 3 * time.Second
	// signingTime lets a person confirm, or touch a key.
	signingTime = time.Minute
)

// Agent is the host's ssh-agent, as far as a jail may use it.
type Agent struct {
	// Socket is a path that holds no link.
	Socket string
	Keys   Keys
}

// Count asks the agent how many keys it has that the jail may use.
func (a Agent) Count() (int, error) {
	conn, err := a.dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	answer, err := exchange(conn, []byte{typeList}, answerTime)
	if err != nil {
		return 0, err
	}
	_, count, ok := a.Keys.narrow(answer)
	if !ok && answer[0] != typeFailure { // some agents fail while they are locked
		return 0, errNotAnAgent
	}
	return int(count), nil
}

var errNotAnAgent = errors.New("it does not answer as an ssh-agent does")

// dial connects only to a socket that is still at the real path that was judged.
func (a Agent) dial() (*os.File, error) {
	node, err := unix.Open(a.Socket, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(node)
	if place, _ := sys.Readlink(unix.AT_FDCWD, sys.FDPath(node)); place != a.Socket {
		return nil, unix.ELOOP
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.Connect(fd, &unix.SockaddrUnix{Name: sys.FDPath(node)}); err == nil {
		return os.NewFile(uintptr(fd), "ssh-agent"), nil
	}
	unix.Close(fd)
	switch {
	case errors.Is(err, unix.ECONNREFUSED):
		return nil, errors.New("nothing listens there")
	case errors.Is(err, unix.EAGAIN):
		return nil, errors.New("it takes no more connections")
	}
	return nil, err
}

func exchange(conn *os.File, message []byte, patience time.Duration) (answer []byte, err error) {
	if err = conn.SetDeadline(time.Now().Add(patience)); err == nil {
		err = writeMessage(conn, message)
	}
	if err == nil {
		answer, err = readMessage(conn)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("it gave no answer in %v", patience)
	case errors.Is(err, errSize):
		return nil, errNotAnAgent
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
		return nil, errors.New("it hung up")
	}
	return answer, err
}
