// Package swap puts secrets in place of their placeholders on the way to the hosts
// that they are for, and the placeholders back in what those hosts answer.
//
// Each connection of a client has exactly one to the server, and ends with it. So the
// client's own rules for keeping alive, retrying and following redirects stay in force.
package swap

import (
	"crypto/x509"
	"fmt"
	"slices"
	"sync"

	"supervisor/internal/hostrule"
	"supervisor/internal/redact"
	"supervisor/internal/secrets"
)

// maxEvents bounds the memory of what was noted. Beyond it, an event may be noted again.
const maxEvents = 4096

// Config is what a Swapper works with.
type Config struct {
	// Secrets without a Placeholder are ignored.
	Secrets []secrets.Secret
	// Roots verify the real servers. Nil stands for the system's.
	Roots *x509.CertPool
	// Note, unless it is nil, is called once for each distinct event, from any goroutine.
	Note func(Event)
}

// Event says that a placeholder was seen on its way to a target.
type Event struct {
	// Secret is the secret's name.
	Secret  string
	Target  hostrule.Target
	Swapped bool
}

// Swapper implements egress.Interceptor.
type Swapper struct {
	roots     *x509.CertPool
	authority *authority
	report    func(Event)

	mu    sync.Mutex
	noted map[Event]bool
	// secrets is replaced, and never changed in place.
	secrets []secret
}

type secret struct {
	secrets.Secret
	spellings []spelling
}

func (s secret) isFor(target hostrule.Target) bool {
	return slices.ContainsFunc(s.Hosts, func(rule hostrule.Rule) bool { return rule.Matches(target) })
}

// New makes a Swapper, with an authority of its own.
func New(config Config) (*Swapper, error) {
	s := &Swapper{roots: config.Roots, report: config.Note, noted: map[Event]bool{}}
	var hosts []hostrule.Rule
	for _, given := range config.Secrets {
		if given.Placeholder == "" {
			continue
		}
		// A short value turns up in downloads by chance, and replacing it would corrupt them.
		if !redact.Covers(given.Value) {
			return nil, fmt.Errorf("the secret %s has under %d bytes, too few to recognise in a server's answers; use a longer one",
				given.Name, redact.MinLength)
		}
		s.secrets = append(s.secrets, secret{given, spellings(given.Value.Reveal(), given.Placeholder)})
		hosts = append(hosts, given.Hosts...)
	}
	var err error
	if s.authority, err = newAuthority(hosts); err != nil {
		return nil, fmt.Errorf("cannot make the proxy's certificate authority: %w", err)
	}
	return s, nil
}

func (s *Swapper) current() []secret {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.secrets
}

// Renew gives a secret's placeholder a new value. Answers are still searched for the earlier ones.
//
// Precondition: redact.Covers the value.
func (s *Swapper) Renew(name string, value secrets.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets = slices.Clone(s.secrets)
	for i := range s.secrets {
		if one := &s.secrets[i]; one.Name == name && one.Value.Reveal() != value.Reveal() {
			one.Value, one.spellings = value, append(spellings(value.Reveal(), one.Placeholder), one.spellings...)
		}
	}
}

// Authority returns, as PEM, the certificate that the jail's tools have to trust.
func (s *Swapper) Authority() []byte { return s.authority.pem() }

// Wants implements egress.Interceptor.
func (s *Swapper) Wants(target hostrule.Target) bool {
	return slices.ContainsFunc(s.current(), func(one secret) bool { return one.isFor(target) })
}

// Notice implements egress.Interceptor.
func (s *Swapper) Notice(target hostrule.Target, sent []byte) {
	for _, one := range s.current() {
		if mentionsPlaceholder(sent, one.spellings) {
			s.note(Event{Secret: one.Name, Target: target})
		}
	}
}

func (s *Swapper) note(event Event) {
	s.mu.Lock()
	known := s.noted[event]
	if !known && len(s.noted) == maxEvents {
		clear(s.noted)
	}
	s.noted[event] = true
	s.mu.Unlock()
	if !known && s.report != nil {
		s.report(event)
	}
}
