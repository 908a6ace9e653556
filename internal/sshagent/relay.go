package sshagent

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// maxClients are served at once. Others wait in the listener's queue, at the jail's cost.
const maxClients = 32

// Witness hears what a jail does with the agent, before the jail has its answer. It is called concurrently.
type Witness interface {
	Signed(use Use, count int)
	Refused(Refusal)
	// Failed says that the agent could not be used. The client's connection then ends.
	Failed(error)
}

type relay struct {
	agent   Agent
	witness Witness
	ledger  ledger
}

// Serve relays for the clients of a listening socket, which it takes over. When stop
// returns, all are cut off and the witness has heard everything.
func (a Agent) Serve(listening int, witness Witness) (stop func(), err error) {
	if err := unix.SetNonblock(listening, true); err != nil {
		unix.Close(listening)
		return nil, err
	}
	listener := os.NewFile(uintptr(listening), "the jail's ssh-agent")
	r := &relay{agent: a, witness: witness, ledger: ledger{report: witness.Signed, uses: map[Use]*account{}}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		slots := make(chan struct{}, maxClients)
		for ctx.Err() == nil {
			slots <- struct{}{}
			if client, err := accept(listener); err == nil {
				running.Go(func() {
					r.serve(ctx, client)
					<-slots
				})
				continue
			}
			<-slots
			select { // descriptors or memory may be short for a while
			case <-ctx.Done():
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	return func() {
		cancel()
		listener.Close()
		running.Wait()
		r.ledger.settle()
	}, nil
}

func accept(listener *os.File) (*os.File, error) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return nil, err
	}
	var client int
	waitErr := raw.Read(func(fd uintptr) bool {
		client, _, err = unix.Accept4(int(fd), unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = errors.Join(waitErr, err); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(client), "a client of the ssh-agent"), nil
}

// serve gives a client one connection to the agent, and never a second: the agent
// ties a session's binding to the connection.
func (r *relay) serve(ctx context.Context, client *os.File) {
	defer client.Close()
	agent, err := r.agent.dial()
	if err != nil {
		r.witness.Failed(err)
		return
	}
	defer agent.Close()
	defer context.AfterFunc(ctx, func() {
		client.Close()
		agent.Close()
	})()
	for {
		message, err := readMessage(client)
		if err != nil {
			return
		}
		answer, err := r.answer(agent, message)
		if err != nil && ctx.Err() == nil {
			r.witness.Failed(err)
		}
		if err != nil || writeMessage(client, answer) != nil {
			return
		}
	}
}

func (r *relay) answer(agent *os.File, message []byte) ([]byte, error) {
	switch request := r.agent.Keys.judge(message); request.action {
	case list:
		answer, err := exchange(agent, message, answerTime)
		if narrowed, _, ok := r.agent.Keys.narrow(answer); ok || err != nil {
			return narrowed, err
		}
	case bind:
		return exchange(agent, message, answerTime)
	case sign:
		if !r.ledger.admit(request.use) {
			r.witness.Refused(Refusal{TooManyUses, "sign for one more user or namespace"})
			break
		}
		answer, err := exchange(agent, message, signingTime)
		if err != nil {
			return nil, err
		}
		if answer[0] == typeSignature {
			r.ledger.add(request.use)
			return answer, nil
		}
	case refuse:
		r.witness.Refused(request.refusal)
	case decline:
	}
	return []byte{typeFailure}, nil
}
