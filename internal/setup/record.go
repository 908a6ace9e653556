package setup

import (
	"encoding/json"
	"fmt"
	"slices"

	"supervisor/internal/jail/plan"
)

const (
	// recordFolder is hidden from every jail.
	recordFolder  = ".local/state/supervisor/setup/"
	recordVersion = 1
)

// A record is what setting up one agent has changed. Of the user's settings it holds only the values that were replaced.
type record struct {
	Version int           `json:"version"`
	Files   []*fileRecord `json:"files"`
}

type fileRecord struct {
	Path string `json:"path"`
	// Made is the highest of the file and its folders that did not exist.
	Made string `json:"made,omitempty"`
	// IsOurs marks a file that has nothing of the user's.
	IsOurs bool   `json:"ours,omitempty"`
	Steps  []step `json:"steps,omitempty"`
}

func recordPath(host *plan.Host, agent string) string {
	return host.OwnPath(recordFolder + agent + ".json")
}

// readRecord returns an empty record for an agent that is not set up.
func readRecord(host *plan.Host, agent string) (*record, *Edit, error) {
	path := recordPath(host, agent)
	if path == "" {
		return nil, nil, errNoHome
	}
	r := &record{Version: recordVersion}
	file, err := open(path)
	switch {
	case err != nil || file.old == nil:
		return r, file, err
	case json.Unmarshal(file.old, r) != nil || slices.ContainsFunc(r.Files, (*fileRecord).isDamaged):
		return nil, nil, fmt.Errorf("%s is damaged; delete it, and take back the earlier setup by hand", path)
	case r.Version != recordVersion:
		return nil, nil, fmt.Errorf("%s is from another version of the supervisor; use that version", path)
	}
	return r, file, nil
}

func (f *fileRecord) isDamaged() bool {
	return f == nil || f.Path == "" || slices.ContainsFunc(f.Steps, func(s step) bool { return len(s.Path) == 0 })
}

func (r *record) of(path string) *fileRecord {
	if i := slices.IndexFunc(r.Files, func(f *fileRecord) bool { return f.Path == path }); i >= 0 {
		return r.Files[i]
	}
	r.Files = append(r.Files, &fileRecord{Path: path, Made: highestMissing(path)})
	return r.Files[len(r.Files)-1]
}
