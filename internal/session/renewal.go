package session

import (
	"supervisor/internal/cli"
	"supervisor/internal/secrets"
)

// renew keeps a secret's placeholder, so that running jobs get the new value too. Without one
// the old value must not go on serving, so the placeholder then stands for itself.
func (s *Session) renew(name string, value secrets.Value, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.secrets {
		if secret := &s.secrets[i]; secret.Name == name {
			if secret.Value = value; err != nil {
				secret.Value = secrets.New(secret.Placeholder)
			}
			s.jail.network.Renew(*secret)
		}
	}
	if err != nil {
		message := "the placeholder in " + name + " does not work for now: " + err.Error()
		cli.Say(s.Redactor().String(message))
		s.notices.add("Note for the user: " + message + ".")
	}
}
