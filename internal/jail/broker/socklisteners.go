package broker

import (
	"errors"
	"maps"

	"golang.org/x/sys/unix"
)

// Listen makes a bound Unix socket one of the jail's servers.
func (n *Network) Listen(fd, backlog int) error {
	n.listening.Lock()
	defer n.listening.Unlock()
	return n.addListener(fd, backlog)
}

// Precondition: listening is locked.
func (n *Network) addListener(fd, backlog int) error {
	var st unix.Stat_t
	id, err := cookieOf(fd)
	if err = errors.Join(err, unix.Fstat(fd, &st)); err != nil {
		return err
	}
	if err := unix.Listen(fd, backlog); err != nil {
		return err
	}
	if n.listeners[id] = st.Ino; len(n.listeners) > n.pruneAt+256 {
		n.pruneListeners()
		n.pruneAt = 2 * len(n.listeners)
	}
	return nil
}

// pruneListeners forgets those that have been closed.
func (n *Network) pruneListeners() {
	local, localErr := unixSockets(listeningState)
	internet, err := tcpListeners(0)
	if localErr != nil || err != nil {
		return
	}
	alive := map[cookie]bool{}
	for _, s := range local {
		alive[s.cookie] = true
	}
	for _, s := range internet {
		alive[s.cookie] = true
	}
	maps.DeleteFunc(n.listeners, func(id cookie, _ uint64) bool { return !alive[id] })
}

func (n *Network) owns(id cookie) bool {
	n.listening.RLock()
	defer n.listening.RUnlock()
	_, known := n.listeners[id]
	return known
}

func (n *Network) isListener(inode uint64) bool {
	n.listening.RLock()
	defer n.listening.RUnlock()
	for _, known := range n.listeners {
		if known == inode {
			return true
		}
	}
	return false
}
