package trust

import (
	"slices"

	"supervisor/internal/sys"
)

// Ask shows lines and a prompt to a person, and returns the answer in lower case, or nothing.
type Ask func(lines []string, prompt string) string

func isYes(answer string) bool { return answer == "y" || answer == "yes" }

// AskTrust asks about the working directory, if it has something to trust, and records a yes.
// A no is not recorded. A folder that is itself listed as untrusted has had its answer.
func (v *Survey) AskTrust(ask Ask) (changed bool, err error) {
	if v.IsTrusted() || v.FoldersFile == "" || v.Folders.Decide(v.Workdir).Folder == v.Workdir {
		return false, nil
	}
	var files []string
	for i := range v.Projects {
		p := &v.Projects[i]
		if p.Status != Untrusted {
			continue
		}
		p.look() // the answer is about the bytes from before the question
		for _, name := range p.Files {
			line := "  " + p.Folder + "/" + name
			if p.WritableFrom != "" && slices.Contains(p.loaded, name) {
				line += " (a jail in " + p.WritableFrom + " could have written it)"
			}
			files = append(files, line)
		}
	}
	if files == nil {
		return false, nil
	}
	lines := slices.Concat([]string{"These files can change what an agent does. Nothing has checked them, so read them first:"},
		files, []string{"", "  f  trust the folder " + v.Workdir})
	repository, prompt := v.repository(), "Trust? [f/N] "
	if repository != "" {
		lines, prompt = append(lines, "  r  trust the whole repository "+repository), "Trust? [f/r/N] "
	}
	switch answer := ask(append(lines, "  n  do not trust: go on without these files"), prompt); {
	case answer == "f" || answer == "folder":
		return true, v.Accept(v.Workdir)
	case (answer == "r" || answer == "repository") && repository != "":
		return true, v.Accept(repository)
	}
	return false, nil
}

// repository returns the top of the repository above the working directory, if trust in that would reach it.
func (v *Survey) repository() string {
	for _, folder := range v.lineage() {
		if exists(folder+"/.git/HEAD") || (exists(folder+"/.git") && !exists(folder+"/.git/")) {
			if closest := v.Folders.Decide(v.Workdir).Folder; folder == v.Workdir || (closest != "" && !sys.Within(folder, closest)) {
				break
			}
			return folder
		}
	}
	return ""
}

// AskUnseen asks about each project whose settings a jail could have written, and records each yes.
func (v *Survey) AskUnseen(ask Ask) error {
	for _, p := range v.Projects {
		if p.Status != Unseen || p.print == nil || v.ApprovalsFile == "" {
			continue
		}
		lines := []string{"A jail in " + p.WritableFrom + " could have written these, and you have not approved them as they are now:"}
		for _, file := range p.paths(p.Changed) {
			lines = append(lines, "  "+file)
		}
		if isYes(ask(lines, "Read them first. Load them? [y/N] ")) {
			if err := v.approveSettings(&p); err != nil {
				return err
			}
		}
	}
	return nil
}

// AskWidening shows a change, and reports whether the person approves it.
func AskWidening(ask Ask, c Change) bool { return isYes(ask(c.Lines(), "Approve? [y/N] ")) }
