package trust

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"supervisor/internal/statefile"
)

// SetTrusted changes the file so that a real path is trusted or not, and leaves every comment.
// It lists the folder only if the folders above it would decide otherwise.
func SetTrusted(file, folder string, trusted bool) error {
	if !utf8.ValidString(folder) {
		return fmt.Errorf("%s cannot hold %q, which is not UTF-8; rename the folder, or pass --trust", file, folder)
	}
	return statefile.Update(file, func(old []byte) ([]byte, error) { return edited(file, old, folder, trusted) })
}

// edited parses again after each step, so what it returns is known to be valid.
func edited(file string, data []byte, folder string, trusted bool) ([]byte, error) {
	if len(data) == 0 && trusted {
		data = []byte(trustedKey + " = []\n" + untrustedKey + " = []\n")
	}
	for {
		d, err := parseFolders(file, data)
		if err != nil {
			return nil, err
		}
		opposed := slices.IndexFunc(d.items, func(it item) bool { return it.Folder == folder && it.Trusted != trusted })
		switch {
		case opposed >= 0:
			data = d.without(d.items[opposed])
		case d.folders().Decide(folder).Trusted != trusted:
			data = d.with(folder, trusted)
		default:
			return data, nil
		}
	}
}

// without takes the item's comma along, and its line if nothing else is on that.
func (d *document) without(it item) []byte {
	data := slices.Clone(d.data)
	if comma := d.skip(it.end, ""); data[comma] == ',' {
		data = slices.Delete(data, comma, comma+1)
	}
	before, after := data[:it.start], bytes.TrimLeft(data[it.end:], " \t")
	rest, endsLine := bytes.CutPrefix(bytes.TrimPrefix(after, []byte("\r")), []byte("\n"))
	if unindented := bytes.TrimRight(before, " \t"); endsLine && bytes.HasSuffix(unindented, []byte("\n")) {
		before, after = unindented, rest
	}
	return slices.Concat(before, after)
}

// with adds a folder at the end of its list, on a line of its own as Vibe writes it.
func (d *document) with(folder string, trusted bool) []byte {
	key, newline := untrustedKey, statefile.Newline(d.data)
	if trusted {
		key = trustedKey
	}
	line := "    " + statefile.TOMLString(folder) + "," + newline
	at, exists := d.closing[key]
	if !exists {
		line = key + " = [" + newline + line + "]" + newline
		if at = len(d.data); d.hasTable {
			at = d.start
		}
	}
	before := bytes.TrimRight(d.data[:at], " \t")
	if len(before) > d.start && before[len(before)-1] != '\n' {
		line = newline + line
	}
	data := slices.Concat(before, []byte(line), d.data[at:])
	for _, last := range slices.Backward(d.items) {
		if last.Trusted == trusted {
			if d.skip(last.end, "") == at {
				data = slices.Insert(data, last.end, ',')
			}
			break
		}
	}
	return data
}
