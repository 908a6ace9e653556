package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
)

const maxFaults = 100

// Report is the result of Verify.
type Report struct {
	Records int // that match their own hash
	Head    Link
	// Faults holds the first of FaultCount places where the log is not whole.
	Faults     []Finding
	FaultCount int
	// Unfinished is a torn last line, which is no fault.
	Unfinished *Finding
}

// Whole reports whether the log is one unbroken chain.
func (r *Report) Whole() bool { return r.FaultCount == 0 }

// Verify checks each record against its hash and its predecessor. It goes on
// after a fault, so that one does not hide the next.
func Verify(folder string) (*Report, error) {
	var v verifier
	if err := Read(folder, v.visit); err != nil {
		return nil, err
	}
	if v.kept > 0 && v.kept < v.first && !v.startReported {
		v.fault(v.keptAt, fmt.Errorf("record %d was kept at this rotation, but the log now starts at %d", v.kept, v.first))
	}
	return &v.Report, nil
}

type verifier struct {
	Report
	first uint64
	// adrift says that the previous line was bad, so the next has nothing to follow.
	adrift        bool
	startReported bool
	// kept is the record that the latest rotation says is still there.
	kept   uint64
	keptAt Line
}

func (v *verifier) visit(line Line) error {
	if errors.Is(line.Err, errUnfinished) {
		v.Unfinished = new(line.Finding(line.Err))
		return nil
	}
	t, err := unseal(line.Bytes)
	if err = cmp.Or(line.Err, err); err != nil {
		v.fault(line, err)
		v.adrift = true
		return nil
	}
	rotated := v.noteRotation(line)
	switch {
	case v.adrift, t.follows(v.Head), v.Records == 0 && rotated:
	case v.Records == 0:
		v.fault(line, fmt.Errorf("the records before record %d are missing", t.Seq))
	case t.Seq == v.Head.Seq+1:
		v.fault(line, fmt.Errorf("record %d was written after another record %d than the one before it", t.Seq, v.Head.Seq))
	default:
		v.fault(line, fmt.Errorf("record %d comes after record %d", t.Seq, v.Head.Seq))
	}
	if v.Records == 0 {
		v.first, v.startReported = t.Seq, !v.Whole()
	}
	v.Records++
	v.Head, v.adrift = t.Link, false
	return nil
}

func (v *verifier) noteRotation(line Line) bool {
	if !bytes.Contains(line.Bytes, []byte(`"`+kindRotate+`"`)) { // spares nearly every line the decoding
		return false
	}
	r, err := Parse(line.Bytes)
	if err != nil || r.fields.Kind != kindRotate {
		return false
	}
	v.kept, v.keptAt = r.fields.Kept, line
	return true
}

func (v *verifier) fault(line Line, problem error) {
	if v.FaultCount++; v.FaultCount <= maxFaults {
		v.Faults = append(v.Faults, line.Finding(problem))
	}
}
