package trust

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// The limits of one folder's fingerprint. They also end a loop of links.
const (
	maxEntries = 4096
	maxBytes   = 32 << 20
)

// A fingerprint stands for the bytes of the settings in a folder.
type fingerprint struct {
	// lines are "name = digest", one for each trigger.
	lines []string
	// files has the digest of each regular file, by its path.
	files map[string][sha256.Size]byte
	// stamps differ after a change that was undone, unless it fell within one tick of the clock or swapped a folder behind a link.
	stamps []stamp
}

type stamp struct {
	inode   uint64
	changed unix.Timespec
}

type fingerprinter struct {
	fingerprint
	digest hash.Hash
	bytes  int64
}

// takeFingerprint follows links, as a load does. Folders between root and folder are stamped too, since one could be swapped whole.
func takeFingerprint(root, folder string, names []string) (fingerprint, error) {
	f := fingerprinter{digest: sha256.New()}
	f.files = map[string][sha256.Size]byte{}
	for above := folder; root != "" && above != root; above = path.Dir(above) {
		f.stat(above)
	}
	// So is each folder in which a further file could come and go.
	for _, t := range triggers {
		if t.isLoaded {
			f.stat(path.Dir(path.Join(folder, t.name)))
		}
	}
	for _, name := range names {
		f.digest.Reset()
		if err := f.add(folder, strings.TrimSuffix(name, "/")); err != nil {
			return fingerprint{}, err
		}
		f.lines = append(f.lines, fmt.Sprintf("%s = %x", name, f.digest.Sum(nil)))
	}
	return f.fingerprint, nil
}

// stat gives the zero value for what cannot be reached, which cannot be loaded either.
func (f *fingerprinter) stat(file string) (st unix.Stat_t) {
	_ = unix.Stat(file, &st)
	f.stamps = append(f.stamps, stamp{st.Ino, st.Ctim})
	return st
}

func (f *fingerprinter) add(folder, name string) (err error) {
	file := folder + "/" + name
	st := f.stat(file)
	var data []byte
	var inside []string
	switch kind := st.Mode & unix.S_IFMT; {
	case len(f.stamps) > maxEntries || (kind == unix.S_IFREG && st.Size > maxBytes-f.bytes):
		return fmt.Errorf("%s: the settings hold more than %d files or %d MiB", folder, maxEntries, maxBytes>>20)
	case kind == unix.S_IFREG && st.Size > 0: // the kernel's files have no size, and reading one can have effects
		f.bytes += st.Size
		data, err = sys.ReadFile(unix.AT_FDCWD, file, 0, int(st.Size))
	case kind == unix.S_IFDIR:
		err = sys.EachEntry(unix.AT_FDCWD, file, func(entry string, _ uint8) bool {
			inside = append(inside, name+"/"+entry)
			return len(inside) <= maxEntries
		})
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", file, err)
	}
	if st.Mode&unix.S_IFMT == unix.S_IFREG {
		f.files[file] = sha256.Sum256(data)
	}
	fmt.Fprintf(f.digest, "%s\x00%d\x00%d\x00%s", name, st.Mode&unix.S_IFMT, len(data), data)
	slices.Sort(inside)
	for _, entry := range inside {
		if err := f.add(folder, entry); err != nil {
			return err
		}
	}
	return nil
}
