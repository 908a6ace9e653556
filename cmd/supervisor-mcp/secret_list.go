package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"supervisor/internal/cli"
	"supervisor/internal/policy"
	"supervisor/internal/secrets/kernelring"
	"supervisor/internal/secrets/service"
	"supervisor/internal/text"
)

// listedSecret has no name if it is an entry that no source names yet.
type listedSecret struct {
	Name   string            `json:"name"`
	Source policy.SourceKind `json:"source"`
	Where  string            `json:"where"`
	Origin string            `json:"origin,omitempty"`
}

func listSecrets(args []string) error {
	var asJSON bool
	var policyName string
	operands, err := cli.Command{Name: "secret list", Usage: "[flags]", Flags: []cli.Flag{cli.JSONFlag(&asJSON), policyFlag(&policyName)}}.Parse(args)
	if err != nil {
		return err
	}
	if len(operands) > 0 {
		return errors.New("secret list takes only flags")
	}
	pol, err := cli.OwnPolicy(policyName)
	if err != nil {
		return err
	}
	stored, keyringErr := storedSecrets()
	if errors.Is(keyringErr, service.ErrAbsent) {
		cli.Say(keyringErr.Error())
		keyringErr = nil
	}
	if asJSON {
		return cmp.Or(cli.PrintJSON(nameSecrets(pol, stored)), keyringErr)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, s := range nameSecrets(pol, stored) {
		fmt.Fprintln(table, strings.TrimSpace(cmp.Or(s.Name, "-")+"\t"+string(s.Source)+"\t"+text.Safe(s.Where)+"\t"+text.Safe(s.Origin)))
	}
	return cmp.Or(table.Flush(), keyringErr)
}

// storedSecrets returns what it could list, also beside an error.
func storedSecrets() (stored []listedSecret, err error) {
	descriptions, _ := kernelring.Ring{}.List() // a kernel that refuses holds none of ours
	for _, description := range descriptions {
		if strings.HasPrefix(description, kernelring.Prefix) {
			stored = append(stored, listedSecret{Source: policy.FromKernel, Where: description})
		}
	}
	keyring, err := openKeyring()
	if err != nil {
		return stored, err
	}
	defer keyring.Close()
	for _, kind := range [...]policy.SourceKind{policy.FromKeyring, policy.FromVibe} {
		accounts, err := keyring.List(kind)
		if err != nil {
			return stored, err
		}
		for _, account := range accounts {
			stored = append(stored, listedSecret{Source: kind, Where: account})
		}
	}
	return stored, nil
}

// nameSecrets returns the configured sources, and each stored entry that none of them names.
func nameSecrets(pol *policy.Policy, stored []listedSecret) []listedSecret {
	all := []listedSecret{}
	for name, from := range pol.SecretSources {
		all = append(all, listedSecret{Name: name, Source: from.Kind, Where: from.Where, Origin: from.Origin})
	}
	for _, s := range stored {
		if slices.ContainsFunc(all, func(known listedSecret) bool { return known.Source == s.Source && known.Where == s.Where }) {
			continue
		}
		if s.Source == policy.FromKeyring && pol.SourceOf(s.Where).Origin == "" && pol.CheckSecretName(s.Where) == nil {
			s.Name = s.Where
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b listedSecret) int {
		return cmp.Or(cmp.Compare(cmp.Or(a.Name, "~"), cmp.Or(b.Name, "~")), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Where, b.Where))
	})
	return all
}
