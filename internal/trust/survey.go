package trust

import (
	"crypto/sha256"
	"errors"
	"path"
	"slices"
	"strings"

	"supervisor/internal/sys"
)

// Situation is what trust is decided from. Its folders are real paths.
type Situation struct {
	Workdir string
	// Added are the folders of --add-dir, and ForRun is --trust.
	Added  []string
	ForRun bool
	// Home and VibeHome hold the user's own settings, which are no project's.
	Home, VibeHome string
	// FoldersFile and ApprovalsFile are empty if there is no place for them that is out of the jail's reach.
	FoldersFile, ApprovalsFile string
	// RootAbove returns a root, of this jail or an earlier one, that has the folder beneath its top.
	RootAbove func(folder string) string
}

// Status says whether a project's settings apply.
type Status string

// The values of Status.
const (
	Trusted   Status = "trusted"
	Untrusted Status = "untrusted"
	// Unseen settings lie in a trusted folder, but a jail could have written them and no person has approved these bytes.
	Unseen Status = "unseen"
)

// Project is a folder with something that needs trust.
type Project struct {
	Folder string   `json:"folder"`
	Files  []string `json:"files"`
	Status Status   `json:"status"`
	// WritableFrom is the root of a jail that could have written the settings.
	WritableFrom string `json:"writable_from,omitempty"`
	// Changed names the Files of an unseen project that are not as they were last approved.
	Changed []string `json:"changed,omitempty"`
	// Problem says why the settings cannot be approved.
	Problem string `json:"problem,omitempty"`

	loaded []string
	print  *fingerprint
}

// Survey is the trust in a working directory at one moment.
type Survey struct {
	Situation
	Folders Folders
	// Projects are the added folders, then the working directory's ancestors, then that itself.
	Projects []Project

	approvals *Approvals
	// swapped says that a load has read other bytes than those approved.
	swapped bool
}

// Survey looks at the folders and at the decisions on them. It changes nothing.
func (s Situation) Survey() (*Survey, error) {
	folders, err := ReadFolders(s.FoldersFile)
	if err != nil {
		return nil, err
	}
	v := &Survey{Situation: s, Folders: folders}
	for _, folder := range s.candidates() {
		p := Project{Folder: folder}
		if p.Files, p.loaded = findContent(folder); p.Files == nil {
			continue
		}
		if err := v.judge(&p); err != nil {
			return nil, err
		}
		v.Projects = append(v.Projects, p)
	}
	return v, nil
}

// lineage returns the working directory and its ancestors, nearest first, up to the user's own folders.
func (s Situation) lineage() (folders []string) {
	for folder := s.Workdir; folder != "/" && folder != s.Home; folder = path.Dir(folder) {
		if folder != s.Workdir && (folder == s.VibeHome || folder+"/.vibe" == s.VibeHome) {
			break
		}
		folders = append(folders, folder)
	}
	return folders
}

// candidates returns each folder whose settings could apply, once, the lowest layer first.
func (s Situation) candidates() []string {
	folders := s.lineage()
	for _, added := range s.Added {
		if !slices.Contains(folders, added) {
			folders = append(folders, added)
		}
	}
	slices.Reverse(folders)
	return folders
}

// judge keeps this invariant: settings that a jail could have written apply only if a flag names
// their very folder, or a person approved those bytes. Checked by TestPlantedSettingsWaitForAPerson.
func (v *Survey) judge(p *Project) error {
	p.Status = Trusted
	if (v.ForRun && p.Folder == v.Workdir) || slices.Contains(v.Added, p.Folder) {
		return nil
	}
	if p.loaded != nil {
		p.WritableFrom = v.RootAbove(p.Folder)
	}
	if !v.Folders.Decide(p.Folder).Trusted {
		p.Status = Untrusted
	}
	if p.Status == Untrusted || p.WritableFrom == "" {
		return nil
	}
	approvals, err := v.Approvals()
	if err != nil {
		return err
	}
	if p.look(); p.print == nil {
		p.Status = Unseen
	} else if approved := approvals.Settings[p.Folder]; !slices.Equal(approved, p.print.lines) {
		p.Status = Unseen
		for _, line := range slices.Concat(except(p.print.lines, approved), except(approved, p.print.lines)) {
			if name, _, _ := strings.Cut(line, " = "); !slices.Contains(p.Changed, name) {
				p.Changed = append(p.Changed, name)
			}
		}
	}
	return nil
}

// look takes the project's fingerprint, once.
func (p *Project) look() {
	if p.print != nil || p.Problem != "" || p.loaded == nil {
		return
	}
	if taken, err := takeFingerprint(p.WritableFrom, p.Folder, p.loaded); err != nil {
		p.Problem = err.Error()
	} else {
		p.print = &taken
	}
}

// Approvals reads the approvals, once. Most starts never need them.
func (v *Survey) Approvals() (_ *Approvals, err error) {
	if v.approvals == nil {
		v.approvals, err = ReadApprovals(v.ApprovalsFile)
	}
	return v.approvals, err
}

// IsTrusted reports whether the working directory is.
func (v *Survey) IsTrusted() bool {
	return v.ForRun || slices.Contains(v.Added, v.Workdir) || v.Folders.Decide(v.Workdir).Trusted
}

// Applied returns the folders whose settings are to be loaded, the lowest layer first.
func (v *Survey) Applied() (folders []string) {
	for _, p := range v.Projects {
		if p.Status == Trusted && p.loaded != nil {
			folders = append(folders, p.Folder)
		}
	}
	return folders
}

// appliesForItsBytes reports whether the settings apply only because a person approved their fingerprint.
func (p *Project) appliesForItsBytes() bool { return p.Status == Trusted && p.WritableFrom != "" }

// Saw is policy.Sources.Saw. It holds what is loaded against the fingerprints, which no timing can get around.
func (v *Survey) Saw(file string, data []byte) {
	for _, p := range v.Projects {
		holds := func(t trigger) bool { return t.isLoaded && sys.Within(file, path.Join(p.Folder, t.name)) }
		if p.appliesForItsBytes() && slices.ContainsFunc(triggers[:], holds) && p.print.files[file] != sha256.Sum256(data) {
			v.swapped = true
		}
	}
}

// IsSteady reports whether the settings that apply for their bytes are untouched since the survey.
// A jail that is still running could swap them before they are loaded.
func (v *Survey) IsSteady() bool {
	return !v.swapped && !slices.ContainsFunc(v.Projects, func(p Project) bool {
		if !p.appliesForItsBytes() {
			return false
		}
		_, loaded := findContent(p.Folder)
		now, err := takeFingerprint(p.WritableFrom, p.Folder, loaded)
		return err != nil || !slices.Equal(now.lines, p.print.lines) || !slices.Equal(now.stamps, p.print.stamps)
	})
}

// Accept trusts the working directory or an ancestor, and approves the settings from there down to the former.
func (v *Survey) Accept(folder string) error {
	if v.FoldersFile == "" {
		return errors.New(noFoldersFile)
	}
	if err := SetTrusted(v.FoldersFile, folder, true); err != nil {
		return err
	}
	for i, p := range v.Projects {
		if sys.Within(p.Folder, folder) && sys.Within(v.Workdir, p.Folder) {
			if err := v.approveSettings(&v.Projects[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// approveSettings also records settings that no jail could write so far, which spares a question when one can.
func (v *Survey) approveSettings(p *Project) error {
	if p.look(); p.print == nil || v.ApprovalsFile == "" {
		return nil
	}
	return updateApprovals(v.ApprovalsFile, func(a *Approvals) error { return record(a.Settings, p.Folder, p.print.lines) })
}
