package manage

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"supervisor/internal/plugin"
	"supervisor/internal/plugin/manifest"
)

// TokenLife is how long a review may be acted on.
const TokenLife = 5 * time.Minute

// ErrPublisher is the refusal of a signed plugin whose key nobody has approved for the project.
var ErrPublisher = errors.New("its publisher is not approved for this project; check the key in the review with its owner, then add --approve-publisher")

// Review copies in one of the project's own plugins as it is now, and issues a token for the latest copy.
// It ends any earlier token of that plugin.
func (m Manager) Review(id string) (report *Report, err error) {
	err = m.update(func(state *plugin.State) error {
		if p, isOwn, err := m.readOwn(state.Plugins[id], id); err != nil {
			return err
		} else if isOwn {
			if err := m.admit(state, p); err != nil {
				return err
			}
		}
		r, err := m.find(state, id)
		if err != nil {
			return err
		}
		if report, err = m.report(state, r); err != nil {
			return err
		}
		now := m.Now()
		report.Token, report.Expires = rand.Text(), now.Add(TokenLife).UTC().Truncate(time.Second)
		r.Token = &plugin.Token{Hash: m.hashOf(report.Token), Digest: r.Latest().Digest, Issued: now}
		return nil
	})
	return report, err
}

// readOwn reads the project's plugin of that id, unless one that was imported from elsewhere has the id. r may be nil.
func (m Manager) readOwn(r *plugin.Record, id string) (p Package, isOwn bool, err error) {
	p.Source = m.ownFolder(id)
	if !manifest.IsID(id) || (r != nil && !r.Latest().IsOwn) {
		return p, false, nil
	}
	info, err := os.Lstat(p.Source)
	if err != nil || info.Mode().IsRegular() {
		return p, false, nil
	}
	if p.Bundle, err = m.Reader.Read(p.Source); err != nil {
		return p, true, fmt.Errorf("%s: %w", p.Source, err)
	}
	return p, true, nil
}

func (m Manager) hashOf(token string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(m.Store.Project+"\x00"+token)))
}

// Enable spends a token, and makes the copy that it was issued for the one that runs. A refusal spends nothing.
func (m Manager) Enable(id, token string, approvesPublisher bool) error {
	return m.change(id, func(state *plugin.State, r *plugin.Record) error {
		c, again := r.Latest(), fmt.Sprintf(`run "supervisor plugin review %s" again`, id)
		if r.Token == nil || r.Token.Hash != m.hashOf(token) || r.Token.Digest != c.Digest {
			return errors.New("the token is used up, or is not that of the last review of this content in this project; " + again)
		}
		if age := m.Now().Sub(r.Token.Issued); age < 0 || age > TokenLife {
			return errors.New("the token has expired, five minutes after the review; " + again)
		}
		if p, isOwn, err := m.readOwn(r, id); isOwn && (err != nil || p.Digest() != c.Digest) {
			return errors.New("its folder has changed since the review; " + again)
		}
		if _, err := m.load(c); err != nil {
			return err
		}
		if c.Signer != "" && !approvesPublisher && !isApproved(state, c.Signer) {
			return ErrPublisher
		}
		if r.Pending != nil {
			r.Former, r.Reviewed, r.Pending = r.Reviewed, r.Pending, nil
		}
		r.Enabled, r.Token = true, nil
		return nil
	})
}

// isApproved holds from the enabling of a plugin that a key signed until the removal of the last such.
func isApproved(state *plugin.State, signer string) bool {
	for _, r := range state.Plugins {
		if r.Reviewed != nil && r.Reviewed.Signer == signer {
			return true
		}
	}
	return false
}
