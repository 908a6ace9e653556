package plan

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// A guest's state has a store for each workspace, so that what one jail plants there runs in no other. It
// holds a login, so it lies apart from the caches, which all jails of a workspace share and anyone may delete.
//
//	~/.local/state/supervisor/guests/KEY/workspace     a link to the working directory
//	~/.local/state/supervisor/guests/KEY/PROGRAM/NAME  a folder of guest.state
const (
	guestsFolder = ".local/state/supervisor/guests"
	stateMount   = ownFolder + "/state"
)

// guest is the lasting state of the policy's program.
type guest struct {
	store   string // empty if the state cannot last
	folders []stateFolder
	// seeds are what a new store starts with, by their paths in it.
	seeds []seed
}

type stateFolder struct{ variable, name string }

// addGuest links each folder of state from home to one mount.
func (s *survey) addGuest() {
	if len(s.policy.GuestState) == 0 || s.policy.Server != nil {
		return
	}
	program, sharesHost, all := s.policy.GuestProgram[0], s.workspace.Backend.SharesHost(), s.host.ownedFolder(guestsFolder)
	lost := "the state of " + program.Value + " ends with this jail, since "
	s.guest = &guest{}
	switch {
	case all == "":
		s.warnings = append(s.warnings, lost+"you own no home folder; set XDG_STATE_HOME to a folder of yours")
	case sharesHost && s.workspace.Identity.UID != s.host.UID:
		s.warnings = append(s.warnings, lost+"the workspace's owner cannot enter root's folders; start it as that user")
	default:
		s.guest.store = path.Join(all, path.Base(s.workspace.history.storeOf(s.workspace.Dir())), program.Value)
	}
	if s.guest.store != "" && !sharesHost {
		s.grants = append(s.grants, grant{Area: pathguard.Area{Path: stateMount, Zone: pathguard.Cache, Origin: program.Origin}})
	}
	for _, entry := range s.policy.GuestState {
		variable, inHome := policy.SplitState(entry.Value)
		at, _ := s.expand("~/" + inHome)
		name := cacheName("/" + inHome)
		if s.guest.folders = append(s.guest.folders, stateFolder{variable, name}); s.guest.store == "" {
			continue
		}
		s.aliases = append(s.aliases, alias{Link{at.inJail, path.Join(stateMount, name)}, at.inJail})
		if !s.exists(s.guest.store) {
			s.addSeeds(inHome, cmp.Or(s.host.folder(variable), at.onHost), name)
		}
	}
}

// placeGuest names the state to the program. Without namespaces there is no mount, and the jail uses the store where it lies.
func (p *Plan) placeGuest(g *guest) {
	if function := p.policy.GuestFunction(); function != nil {
		p.AddVariables(function...)
	}
	if p.guest = g; g == nil || g.store == "" {
		return
	}
	at := stateMount
	if p.Backend.SharesHost() {
		at = g.store
		p.Rules.Areas = append(p.Rules.Areas, pathguard.Area{Path: at, Zone: pathguard.Cache})
		p.Rules.Anchors = append(p.Rules.Anchors, pathguard.Anchor{Path: at, Mark: pathguard.Unhidden})
		for i, link := range p.Links {
			if sys.Within(link.Target, stateMount) {
				p.Links[i].Target = at + link.Target[len(stateMount):]
			}
		}
	}
	for _, folder := range g.folders {
		if folder.variable != "" {
			p.AddVariables(folder.variable + "=" + path.Join(at, folder.name))
		}
	}
}

// GuestCommand is the command with the arguments that the policy gives its program.
func (p *Plan) GuestCommand(command []string) []string { return p.policy.GuestCommand(command) }

// ClaimState makes the store of the guest's state if it is new. Without it a login and sessions would be lost unnoticed.
func (p *Plan) ClaimState() error {
	g := p.guest
	if g == nil || g.store == "" {
		return nil
	}
	err := p.makeStore()
	if err == nil {
		err = p.makeFolder(g.store)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the state in %s: %w; make room there, or set XDG_STATE_HOME", g.store, err)
	}
	// The jail can write here, so nothing follows a link. What it has put in a folder's place is its own affair.
	for _, state := range g.folders {
		if folder := path.Join(g.store, state.name); unix.Mkdir(folder, 0o700) == nil {
			_ = p.giveAway(folder)
		}
	}
	for i := range p.Mounts {
		if p.Mounts[i].Path == stateMount {
			p.Mounts[i].Store = g.store
		}
	}
	return nil
}

func (p *Plan) giveAway(absolute string) error {
	return unix.Lchown(absolute, p.workspace.Identity.UID, p.workspace.Identity.GID)
}

// makeStore fills a folder that no jail has seen, and then gives it its name.
func (p *Plan) makeStore() error {
	above := path.Dir(p.guest.store)
	if unix.Access(p.guest.store, unix.F_OK) == nil {
		return nil
	} else if err := sys.MakeAll(above); err != nil {
		return err
	}
	_ = unix.Symlink(p.workspace.Dir(), path.Join(above, workspaceLink)) // only people read it
	draft, err := os.MkdirTemp(above, ".new-")
	if err != nil {
		return err
	}
	defer sys.RemoveTree(unix.AT_FDCWD, draft)
	for _, s := range p.guest.seeds {
		file := path.Join(draft, s.Path)
		if err := errors.Join(sys.MakeAll(path.Dir(file)), os.WriteFile(file, s.Content, os.FileMode(s.mode))); err != nil {
			return err
		}
		for ; file != draft; file = path.Dir(file) {
			if err := p.giveAway(file); err != nil {
				return err
			}
		}
	}
	if err := unix.Rename(draft, p.guest.store); err != nil && unix.Access(p.guest.store, unix.F_OK) != nil {
		return err // and no other jail was first
	}
	return nil
}
