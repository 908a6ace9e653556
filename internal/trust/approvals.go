package trust

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"supervisor/internal/policy"
	"supervisor/internal/statefile"
	"supervisor/internal/sys"
)

// ApprovalsPath is where the approvals lie in home. The presets hide its folder from every jail.
const ApprovalsPath = ".local/state/supervisor/approved.json"

const approvalsVersion = 1

// Approvals are the exact contents that a person has approved.
type Approvals struct {
	Version int `json:"version"`
	// Widenings has the Lines of a policy.Widening for its File.
	Widenings map[string][]string `json:"widenings"`
	// Settings has the lines of a fingerprint for its folder.
	Settings map[string][]string `json:"settings"`
}

// ReadApprovals gives none for a file that was never written.
func ReadApprovals(file string) (*Approvals, error) {
	data, err := readIfPresent(file)
	if err != nil {
		return nil, err
	}
	return parseApprovals(file, data)
}

// parseApprovals takes nil for an absent file. An empty one has been cut short.
func parseApprovals(file string, data []byte) (*Approvals, error) {
	a := &Approvals{}
	if data == nil {
		a.Version = approvalsVersion
	} else if err := json.Unmarshal(data, a); a.Version == approvalsVersion && err != nil || a.Version == 0 {
		return nil, brokenApprovals(file, data, err)
	}
	if a.Version != approvalsVersion {
		return nil, fmt.Errorf("%s:1: the file has version %d, and this supervisor reads version %d; update the supervisor", file, a.Version, approvalsVersion)
	}
	if a.Widenings == nil {
		a.Widenings = map[string][]string{}
	}
	if a.Settings == nil {
		a.Settings = map[string][]string{}
	}
	return a, nil
}

func brokenApprovals(file string, data []byte, err error) error {
	offset, cause := int64(0), "it names no version"
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset, cause = bad.Offset, "not valid JSON: "+bad.Error()
	} else if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, cause = bad.Offset, "a "+bad.Value+" does not belong here"
	}
	line := 1 + bytes.Count(data[:min(max(int(offset)-1, 0), len(data))], []byte("\n"))
	return fmt.Errorf("%s:%d: %s; mend the file, or remove it and approve again", file, line, cause)
}

// Has reports whether exactly this widening was approved.
func (a *Approvals) Has(w policy.Widening) bool {
	lines, ok := a.Widenings[w.File]
	return ok && w.IsCoveredBy(lines)
}

// Change is how a file's widenings differ from those last approved.
type Change struct {
	File     string   `json:"file"`
	Approved bool     `json:"approved"`
	New      []string `json:"new"`
	Gone     []string `json:"gone"`
	Kept     []string `json:"kept"`
}

// Compare returns what has changed since the last approval of the widening's file.
func (a *Approvals) Compare(w policy.Widening) Change {
	last, isApproved := a.Widenings[w.File], a.Has(w)
	if isApproved {
		last = w.Lines
	}
	added := except(w.Lines, last)
	return Change{File: w.File, Approved: isApproved, New: added, Gone: except(last, w.Lines), Kept: except(w.Lines, added)}
}

func except(lines, others []string) []string {
	known := make(map[string]bool, len(others))
	for _, line := range others {
		known[line] = true
	}
	return slices.DeleteFunc(append([]string{}, lines...), func(line string) bool { return known[line] })
}

// Approve records a widening in place of the last one of its file.
func Approve(file string, w policy.Widening) error {
	return updateApprovals(file, func(a *Approvals) error { return record(a.Widenings, w.File, w.Lines) })
}

// record refuses what JSON would store as some other text.
func record(table map[string][]string, key string, lines []string) error {
	if !utf8.ValidString(key + "\n" + strings.Join(lines, "\n")) {
		return fmt.Errorf("cannot approve %q: its path is not UTF-8; rename the folder", key)
	}
	table[key] = lines
	return nil
}

// Forget drops the approvals of all that lies in a folder, and returns how many there were.
func Forget(file, folder string) (count int, err error) {
	if !exists(file) {
		return 0, nil
	}
	err = updateApprovals(file, func(a *Approvals) error {
		for _, table := range [...]map[string][]string{a.Widenings, a.Settings} {
			count += len(table)
			maps.DeleteFunc(table, func(path string, _ []string) bool { return sys.Within(path, folder) })
			count -= len(table)
		}
		return nil
	})
	return count, err
}

func updateApprovals(file string, change func(*Approvals) error) error {
	return statefile.Update(file, func(old []byte) ([]byte, error) {
		a, err := parseApprovals(file, old)
		if err == nil {
			err = change(a)
		}
		if err != nil {
			return nil, err
		}
		data, err := json.MarshalIndent(a, "", "  ")
		return append(data, '\n'), err
	})
}
