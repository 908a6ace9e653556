package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/policy"
	"supervisor/internal/text"
)

// policyReport is the output of explain with no target.
type policyReport struct {
	Layers       []string        `json:"layers"`
	Agent        sourced         `json:"agent"`
	AutoApprove  *sourced        `json:"auto_approve,omitempty"`
	SmartApprove *sourced        `json:"smart_approve,omitempty"`
	Classifier   []sourced       `json:"classifier,omitempty"`
	Settings     []keyReport     `json:"settings"`
	Unapproved   []ignoredInFile `json:"unapproved,omitempty"`
}

type sourced struct {
	Value  string `json:"value"`
	Origin string `json:"origin"`
}

type keyReport struct {
	Key    string    `json:"key"`
	Origin string    `json:"origin"`
	Values []sourced `json:"values"`
}

// ignoredInFile names no values, since that of a variable may be a secret.
type ignoredInFile struct {
	File string   `json:"file"`
	Keys []string `json:"keys"`
}

// explainPolicy prints the whole effective policy, each value with its source.
func explainPolicy(pol *policy.Policy, asJSON bool) error {
	report := reportOn(pol)
	if asJSON {
		return cli.PrintJSON(report)
	}
	_, err := io.WriteString(os.Stdout, report.String())
	return err
}

func reportOn(pol *policy.Policy) policyReport {
	ifOn := func(e policy.Entry) *sourced {
		if e.Origin == "" {
			return nil
		}
		return &sourced{e.Value, e.Origin}
	}
	calls := &pol.Calls
	r := policyReport{
		Layers: pol.Layers, Agent: sourced{calls.Agent.Value, calls.Agent.Origin},
		AutoApprove: ifOn(calls.AutoApprove), SmartApprove: ifOn(calls.SmartApprove),
	}
	for _, model := range cmp.Or(calls.Classifier, &policy.Classifier{}).Models {
		r.Classifier = append(r.Classifier, sourced{model.Name + " at " + model.Provider, model.Origin})
	}
	for _, s := range pol.Effective() {
		key := keyReport{Key: s.Key, Origin: s.Origin, Values: []sourced{}}
		for _, entry := range s.Values {
			key.Values = append(key.Values, sourced{entry.Value, entry.Origin})
		}
		r.Settings = append(r.Settings, key)
	}
	for _, widening := range pol.Unapproved {
		var keys []string
		for _, line := range widening.Lines {
			key, _, _ := strings.Cut(line, " = ")
			keys = append(keys, key)
		}
		r.Unapproved = append(r.Unapproved, ignoredInFile{widening.File, slices.Compact(keys)})
	}
	return r
}

func (r policyReport) String() string {
	lines := []string{"layers: " + strings.Join(r.Layers, ", "), "agent: " + r.Agent.Value + "  (" + r.Agent.Origin + ")"}
	if r.AutoApprove != nil {
		lines = append(lines, "auto-approve: on  ("+r.AutoApprove.Origin+")")
	}
	if r.SmartApprove != nil {
		lines = append(lines, "smart-approve: on  ("+r.SmartApprove.Origin+")")
	}
	for _, model := range r.Classifier {
		lines = append(lines, "classifier: "+model.Value+"  ("+model.Origin+")")
	}
	for _, ignored := range r.Unapproved {
		lines = append(lines, `ignored until "supervisor trust" approves it: `+strings.Join(ignored.Keys, ", ")+"  ("+ignored.File+")")
	}
	lines = append(lines, "")
	for _, key := range r.Settings {
		lines = append(lines, key.lines()...)
	}
	for i, line := range lines {
		lines[i] = text.Safe(line)
	}
	return strings.Join(lines, "\n") + "\n"
}

// lines gives a row to each line of a file that has values for the key.
func (k keyReport) lines() []string {
	var rows, values []string
	for i, v := range k.Values {
		if values = append(values, fmt.Sprintf("%q", v.Value)); i+1 == len(k.Values) || k.Values[i+1].Origin != v.Origin {
			rows, values = append(rows, "  "+strings.Join(values, ", ")+"  ("+v.Origin+")"), nil
		}
	}
	switch len(rows) {
	case 0:
		return []string{k.Key + ": none  (" + k.Origin + ")"}
	case 1:
		return []string{k.Key + ":" + rows[0][1:]}
	}
	return append([]string{k.Key + ":"}, rows...)
}
