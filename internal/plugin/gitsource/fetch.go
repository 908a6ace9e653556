package gitsource

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"supervisor/internal/plugin/bundle"
)

// maxListing allows for a committed node_modules.
const maxListing = 16 << 20

// noProtocol lets git start no transport.
const noProtocol = "none"

// Fetch returns the files of the remote's revision, and the commit that they are.
//
// Invariant: nothing from the repository or its configuration is run. Checked by TestNothingInARepositoryRuns.
func (g Git) Fetch(ctx context.Context, from Remote) (files []bundle.File, commit string, err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	if _, err := g.run(ctx, noProtocol, nil, maxMessage, "init", "--quiet", "--bare", "--template="); err != nil {
		return nil, "", err
	}
	// One pack, never loose objects, so that the limit on a file's size bounds the whole download.
	fetch := []string{
		"-c", "fetch.unpackLimit=1", "-c", "fetch.fsckObjects=true", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "pack.threads=1",
		"-c", "http.followRedirects=" + strconv.FormatBool(from.scheme == "https"),
		"fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules",
	}
	if from.scheme == "file" {
		// The sending side reads that repository's config, where a partial clone names a program to fetch with.
		fetch = append(fetch, "--upload-pack=GIT_ALLOW_PROTOCOL="+noProtocol+" git upload-pack")
	}
	if _, err := g.run(ctx, from.scheme, nil, maxMessage, append(fetch, "--", from.URL, from.Revision)...); err != nil {
		return nil, "", err
	}
	out, err := g.run(ctx, noProtocol, nil, maxMessage, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
	if err != nil {
		return nil, "", err
	}
	commit = strings.TrimSpace(string(out))
	if matches(`^[0-9A-Fa-f]{40}$`, from.Revision) && !strings.EqualFold(commit, from.Revision) {
		return nil, "", fmt.Errorf("the revision gave the commit %s; name a commit by its own hash", commit)
	}
	files, err = g.filesOf(ctx, commit)
	return files, commit, err
}

func (g Git) filesOf(ctx context.Context, commit string) ([]bundle.File, error) {
	out, err := g.run(ctx, noProtocol, nil, maxListing, "ls-tree", "-r", "-z", "-l", commit)
	if err != nil {
		return nil, err
	}
	blobs, err := parseListing(string(out))
	if err != nil {
		return nil, err
	}
	var wanted []byte
	for _, b := range blobs {
		wanted = fmt.Appendln(wanted, b.hash)
	}
	if out, err = g.run(ctx, noProtocol, wanted, bundle.MaxBytes+bundle.MaxFiles*maxMessage, "cat-file", "--batch"); err != nil {
		return nil, err
	}
	var files []bundle.File
	for _, b := range blobs {
		rest, ok := bytes.CutPrefix(out, fmt.Appendf(nil, "%s blob %d\n", b.hash, b.size))
		if !ok || int64(len(rest)) <= b.size {
			return nil, errGarbled
		}
		b.Data, out = rest[:b.size:b.size], rest[b.size+1:]
		files = append(files, b.File)
	}
	return files, nil
}

var errGarbled = errors.New("git's answer is not as expected; clone the repository yourself, and import that folder")

type blob struct {
	bundle.File
	hash string
	size int64
}

// parseListing reads entries of the form "MODE TYPE HASH SIZE\tPATH\0".
func parseListing(listing string) (blobs []blob, err error) {
	var budget bundle.Budget
	for entry := range strings.FieldsFuncSeq(listing, func(r rune) bool { return r == 0 }) {
		about, path, _ := strings.Cut(entry, "\t")
		words := strings.Fields(about)
		switch {
		case len(words) != 4:
			return nil, errGarbled
		case slices.ContainsFunc(strings.Split(path, "/"), bundle.IsIgnored):
			continue
		case words[0] == "120000":
			return nil, bundle.LinkError(path)
		case words[1] != "blob":
			return nil, fmt.Errorf("%s is a submodule, which is never fetched; commit its files instead", path)
		}
		size, err := strconv.ParseInt(words[3], 10, 64)
		if err != nil {
			return nil, errGarbled
		}
		if err := budget.Admit(path, size); err != nil {
			return nil, err
		}
		blobs = append(blobs, blob{bundle.File{Path: path, IsExecutable: words[0] == "100755"}, words[2], size})
	}
	return blobs, nil
}
