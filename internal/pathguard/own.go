package pathguard

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"supervisor/internal/tokenfile"
)

// Own does file operations for the guard's own process, which runs the file tools.
// They pass the same checks as a command's system calls. Own implements filetools.FS.
type Own struct{ *Guard }

// Open opens a file or folder for reading.
func (o Own) Open(dir int, untrusted string, flags int) (int, error) {
	defer o.user.become()()
	return o.Guard.Open(nil, Name{Dir: dir, Untrusted: untrusted}, How{Flags: flags})
}

// OpenEntry opens the regular file name in the open folder dir, whose real path is folder.
func (o Own) OpenEntry(dir int, folder, name string) (fd int, size int64, err error) {
	defer o.user.become()()
	const flags = unix.O_NOFOLLOW | unix.O_NONBLOCK
	p := place{path: path.Join(folder, name)}
	if fd, err = o.openJudged(dir, name, &p, flags); errors.Is(err, unix.ELOOP) {
		if fd, err = o.Open(dir, name, flags); err == nil && unix.Fstat(fd, &p.stat) != nil {
			p.stat = unix.Stat_t{}
		}
	}
	if err == nil && (!p.exists() || p.kind() != File) {
		unix.Close(fd)
		return -1, 0, unix.EINVAL
	}
	return fd, p.stat.Size, err
}

// IsSecret reports whether the file name in the folder at a real path is secret by its name.
func (o Own) IsSecret(folder, name string) bool {
	rules := o.Rules()
	return rules.IsSecretName(name) && rules.Judge(Read, path.Join(folder, name), File).Rule == RuleSecret
}

// MayList reports whether the folder at a real path is open to reading.
func (o Own) MayList(folder string) bool { return o.Rules().Judge(Read, folder, Dir).Effect == Allow }

// Location is where a path leads in a jail.
type Location struct {
	Path string // real and absolute
	// Refused is the wall that an open would meet. If it is Absent, the host may have what the jail lacks.
	Refused *Refusal
}

// Locate looks at an absolute path as an open for op would, and changes nothing. Unless it
// must exist, only a missing folder makes it absent.
func (o Own) Locate(op Op, absolute string, mustExist bool) (Location, error) {
	defer o.user.become()()
	resolved, v, err := o.Explain(op, absolute)
	if err != nil {
		return Location{}, err
	} else if v.Effect == Deny && v.Rule != RuleOutside {
		return Location{resolved, v.refusal(op, resolved)}, nil
	}
	p, err := o.findObject(nil, op, Name{Dir: unix.AT_FDCWD, Untrusted: absolute}, true)
	if p.close(); err == nil && mustExist && !p.exists() {
		err = o.absent(op, resolved)
	}
	refusal, _ := errors.AsType[*Refusal](err)
	if v.Effect == Deny && (refusal == nil || !mustExist) {
		refusal = v.refusal(op, resolved)
	}
	return Location{resolved, refusal}, nil
}

// Target returns the real path that a write would change, or its refusal.
func (o Own) Target(untrusted string) (string, error) {
	defer o.user.become()()
	if untrusted == "" {
		return "", unix.ENOENT
	}
	if !path.IsAbs(untrusted) {
		workdir, err := unix.Getwd()
		if err != nil {
			return "", err
		}
		untrusted = workdir + "/" + untrusted
	}
	resolved, v, err := o.Explain(Write, untrusted)
	if err == nil && v.Effect == Deny {
		err = v.refusal(Write, resolved)
	} else if err == nil && v.Effect == Filter && o.Rules().Judge(Write, resolved, File).Effect == Allow {
		// Only a link's name says that it holds tokens, and the write by its own name must keep them.
		mark := LineTokens
		if v.format == tokenfile.Git {
			mark = GitTokens
		}
		o.anchor(Anchor{Path: resolved, Mark: mark})
	}
	return resolved, err
}

// Create makes a new file, and its folders, and opens it for writing.
func (o Own) Create(absolute string) (int, error) {
	p, err := o.findMakingFolders(absolute)
	if err != nil {
		return -1, err
	}
	defer p.close()
	if v := o.judge(Create, &p); v.Effect != Allow {
		return -1, v.refusal(Create, p.path)
	}
	return o.makeFile(nil, &p, unix.O_WRONLY, 0o644)
}

// Remove deletes a file.
func (o Own) Remove(absolute string) error {
	return o.Unlink(nil, Name{Dir: unix.AT_FDCWD, Untrusted: absolute}, 0)
}

func (o Own) findMakingFolders(absolute string) (place, error) {
	name := Name{Dir: unix.AT_FDCWD, Untrusted: absolute}
	p, err := o.findEntry(nil, Write, name)
	if errors.Is(err, unix.ENOENT) {
		if err = o.makeFolders(path.Dir(absolute)); err == nil {
			return o.findEntry(nil, Write, name)
		}
	}
	return p, err
}

func (o Own) makeFolders(absolute string) error {
	name := Name{Dir: unix.AT_FDCWD, Untrusted: absolute}
	err := o.Mkdir(nil, name, 0o777)
	if errors.Is(err, unix.ENOENT) && absolute != path.Dir(absolute) {
		if err = o.makeFolders(path.Dir(absolute)); err == nil {
			err = o.Mkdir(nil, name, 0o777)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}
