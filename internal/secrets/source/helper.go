package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/policy"
	"supervisor/internal/secrets"
)

// HelperName is the name under which supervisor-mcp reads the keyring for its parent.
// Its arguments are the Bus and, if it may prompt, HelperPrompts. Its standard input is their socket.
const (
	HelperName    = "supervisor-keyring"
	HelperPrompts = "prompt"
)

// KeyringPatience is how long the keyring has to answer, prompts aside.
const KeyringPatience = 5 * time.Second

// A frame is a tag, a length and bytes. A request's tag says whose account it names.
const (
	tagOwn byte = iota
	tagVibe
	tagValue
	tagMissing
	tagFailure
)

func writeFrame(w io.Writer, tag byte, data []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint32([]byte{tag}, uint32(len(data))), data...))
	return err
}

func readFrame(r io.Reader) (tag byte, data []byte, err error) {
	var head [5]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(head[1:])
	if size > uint32(secrets.MaxInput) {
		return 0, nil, secrets.ErrTooLarge
	}
	data = make([]byte, size)
	_, err = io.ReadFull(r, data)
	return head[0], data, err
}

// Answer is the helper's side. It serves requests until the socket closes.
func Answer(socket io.ReadWriter, get func(kind policy.SourceKind, account string) ([]byte, error)) {
	for {
		tag, account, err := readFrame(socket)
		if err != nil {
			return
		}
		kind := policy.FromKeyring
		if tag == tagVibe {
			kind = policy.FromVibe
		}
		data, err := get(kind, string(account))
		switch tag = tagValue; {
		case errors.Is(err, secrets.ErrMissing):
			tag = tagMissing
		case err != nil:
			tag, data = tagFailure, []byte(err.Error())
		}
		if writeFrame(socket, tag, data) != nil {
			return
		}
	}
}

// helper is the program that speaks D-Bus for us. It starts at the first request.
type helper struct {
	host   *Host
	cmd    *exec.Cmd
	socket *os.File
}

// start uses a socket, because a pipe can be opened again through /proc.
func (k *helper) start() error {
	bus, err := FindBus(k.host.Env)
	if err != nil {
		return err
	}
	if k.host.reachesBus(bus) {
		return fmt.Errorf("a jailed process could have made the session bus %s; unset %s and XDG_RUNTIME_DIR", bus, busVariable)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "keyring"), os.NewFile(uintptr(pair[1]), "keyring")
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path: k.host.Helper, Args: []string{HelperName, string(bus)}, Env: []string{}, Dir: "/", Stdin: theirs,
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL},
	}
	if k.host.Interactive {
		cmd.Args, cmd.Stderr = append(cmd.Args, HelperPrompts), os.Stderr
	}
	if err := cmd.Start(); err != nil {
		ours.Close()
		return fmt.Errorf("%w; install that program beside the supervisor with \"make install\"", err)
	}
	k.cmd, k.socket = cmd, ours
	return nil
}

func (k *helper) get(from policy.SecretSource) ([]byte, error) {
	if k.cmd == nil {
		if err := k.start(); err != nil {
			return nil, err
		}
	}
	// The helper gives up first, and can say why. It has a wait for connecting, and one for the entry.
	tag, patience := tagOwn, 3*KeyringPatience
	if k.host.Interactive {
		patience += PersonPatience
	}
	if from.Kind == policy.FromVibe {
		tag = tagVibe
	}
	var data []byte
	err := errors.Join(k.socket.SetDeadline(time.Now().Add(patience)), writeFrame(k.socket, tag, []byte(from.Where)))
	if err == nil {
		tag, data, err = readFrame(k.socket)
	}
	switch {
	case errors.Is(err, secrets.ErrTooLarge):
		return nil, fmt.Errorf("%w; correct it there", err)
	case err != nil:
		return nil, fmt.Errorf("%s gave no answer (%w); install both programs again with \"make install\"", k.host.Helper, err)
	case tag == tagValue:
		return data, nil
	case tag == tagMissing:
		return nil, secrets.ErrMissing
	}
	return nil, errors.New(string(data))
}

func (k *helper) close() {
	if k.cmd != nil {
		k.socket.Close()
		_ = k.cmd.Process.Kill() // it may have ended
		_ = k.cmd.Wait()         // every answer is in
	}
}
