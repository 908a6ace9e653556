package approval

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"supervisor/internal/statefile"
)

// Desks are the running supervisors of this user, given as the folders that hold their sockets.
// A method's error names those that did not answer, and its other results cover the rest.
type Desks []string

// List returns the state of each.
func (folders Desks) List() (states []State, err error) {
	replies, err := folders.send(request{Verb: verbList})
	for _, r := range replies {
		states = append(states, r.State)
	}
	return states, err
}

// Answer answers the question with an id, and reports whether it was waiting.
func (folders Desks) Answer(id string, answer Answer) (outcome Outcome, found bool, err error) {
	replies, err := folders.send(request{Verb: verbAnswer, ID: id, Answer: answer})
	for _, r := range replies {
		if r.Found {
			return Outcome{Answer: r.Answer, Notice: r.Notice}, true, nil
		}
	}
	return Outcome{}, false, err
}

// Revoke ends the grant with an id, and returns how many supervisors held it.
func (folders Desks) Revoke(id string) (holders int, err error) {
	replies, err := folders.send(request{Verb: verbRevoke, ID: id})
	for _, r := range replies {
		if r.Found {
			holders++
		}
		if r.Notice != "" {
			err = errors.Join(err, errors.New("the grant is still saved: "+r.Notice))
		}
	}
	return holders, err
}

// send asks all at once, so that one that is stopped delays no other.
func (folders Desks) send(in request) (replies []reply, err error) {
	type attempt struct {
		name  string
		reply reply
		err   error
	}
	var (
		attempts []*attempt
		running  sync.WaitGroup
		seen     = map[string]bool{} // two folders may be one
	)
	for _, folder := range folders {
		dir, failed := statefile.OpenFolder(folder)
		if failed != nil {
			if !errors.Is(failed, unix.ENOENT) {
				err = errors.Join(err, fmt.Errorf("cannot look for supervisors in %s: %w", folder, failed))
			}
			continue
		}
		defer unix.Close(dir)
		for _, name := range socketsIn(dir) {
			if !seen[name] {
				a := &attempt{name: name}
				seen[name], attempts = true, append(attempts, a)
				running.Go(func() { a.err = exchange(dir, name, in, &a.reply) })
			}
		}
	}
	running.Wait()
	for _, a := range attempts {
		if errors.Is(a.err, os.ErrDeadlineExceeded) || errors.Is(a.err, unix.EAGAIN) {
			a.err = errors.New("it does not answer; if it is stopped, continue or end it")
		}
		if a.err == nil {
			replies = append(replies, a.reply)
		} else if !errors.Is(a.err, errGone) {
			pid, _, _ := strings.Cut(a.name, "-")
			err = errors.Join(err, fmt.Errorf("the supervisor with process id %s: %w", pid, a.err))
		}
	}
	return replies, err
}

func exchange(dir int, name string, in request, out *reply) error {
	fd, err := dial(dir, name)
	if err != nil {
		return err
	}
	connection := os.NewFile(uintptr(fd), "socket")
	defer connection.Close()
	patience := socketPatience
	if in.Verb == verbList {
		patience /= 5 // it waits for no file and no jail
	}
	_ = connection.SetDeadline(time.Now().Add(patience)) // a socket takes deadlines
	_, err = connection.Write(encode(&in))
	if err = cmp.Or(err, unix.Shutdown(fd, unix.SHUT_WR)); err == nil {
		err = decode(connection, maxReply, out)
	}
	if err != nil && unix.Faccessat(dir, name, unix.F_OK, 0) != nil {
		return errGone
	}
	return err
}
