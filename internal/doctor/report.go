package doctor

import (
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/doctor/probe"
	"supervisor/internal/text"
)

// Status is the verdict of a check.
type Status string

// The verdicts.
const (
	OK   Status = "ok"
	Note Status = "note" // it takes nothing from the walls
	Fail Status = "fail"
)

// Check is one line of the report. Each that is not OK has a remedy.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
	// Tries are set for a backend on which the probe has run.
	Tries []Verdict `json:"tries,omitempty"`
}

// Result is what came of one try in a jail, given what came of it without.
type Result string

// The results.
const (
	Refused   Result = "refused"
	Succeeded Result = "succeeded"
	Breached  Result = "breached"
	Failed    Result = "failed"   // work that should succeed
	Unproved  Result = "unproved" // it failed without a jail too
	Moot      Result = "moot"     // the host or the policy rules it out
)

// Verdict is the result of one try.
type Verdict struct {
	Wall   string `json:"wall"`
	What   string `json:"try"`
	Result Result `json:"result"`
	Error  string `json:"error,omitempty"`
}

// Report is all that the doctor has found.
type Report struct {
	Version int `json:"version"`
	// Backend is the one that "run" takes with these flags, or empty if none starts.
	Backend string `json:"backend"`
	// Holds says that its walls have been proved.
	Holds  bool    `json:"holds"`
	Checks []Check `json:"checks"`
}

func resultOf(try probe.Try, inJail, without, readOnly bool) Result {
	switch isWork := try.Wall == probe.Work; {
	case isWork && inJail:
		return Succeeded
	case isWork && readOnly && try.Sign == probe.Change:
		return Moot
	case isWork:
		return Failed
	case inJail:
		return Breached
	case without:
		return Refused
	case try.Optional:
		return Moot
	}
	return Unproved
}

func judge(jailed, control trial, readOnly bool) (verdicts []Verdict) {
	for i, try := range probe.Tries() {
		v := Verdict{Wall: try.Wall, What: try.What, Result: resultOf(try, jailed.passed[i], control.passed[i], readOnly)}
		v.Error = map[Result]string{Failed: jailed.outcomes[i].Error, Unproved: control.outcomes[i].Error}[v.Result]
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func with(verdicts []Verdict, results ...Result) []Verdict {
	return slices.DeleteFunc(slices.Clone(verdicts), func(v Verdict) bool { return !slices.Contains(results, v.Result) })
}

func faults(verdicts []Verdict) []Verdict { return with(verdicts, Breached, Failed, Unproved) }

// finding takes the remedy from an error, which has it after its last semicolon.
func finding(name string, status Status, err error) Check {
	c := Check{Name: name, Status: status, Detail: err.Error()}
	if at := strings.LastIndex(c.Detail, "; "); at >= 0 {
		c.Detail, c.Remedy = c.Detail[:at], c.Detail[at+2:]
	} else if at := strings.LastIndex(c.Detail, ": "); at >= 0 {
		c.Detail, c.Remedy = c.Detail[:at], c.Detail[at+2:]
	}
	return c
}

// String is the report for a terminal.
func (r *Report) String() string {
	var out strings.Builder
	line := func(status Status, name, words string) {
		fmt.Fprintf(&out, "%-4s  %-11s  %s\n", status, name, text.Safe(words))
	}
	for _, c := range r.Checks {
		line(c.Status, c.Name, c.Detail)
		for _, v := range faults(c.Tries) {
			line("", "", strings.TrimSuffix(fmt.Sprintf("%s (%s): %s: %s", v.Result, v.Wall, v.What, v.Error), ": "))
		}
		if c.Remedy != "" {
			line("", "", "remedy: "+c.Remedy)
		}
	}
	switch {
	case r.Backend == "":
		out.WriteString("\nNo jail starts here.\n")
	case r.Holds:
		fmt.Fprintf(&out, "\nJails use the %s backend here, and its walls hold.\n", r.Backend)
	default:
		fmt.Fprintf(&out, "\nJails use the %s backend here, and it FAILS.\n", r.Backend)
	}
	return out.String()
}
