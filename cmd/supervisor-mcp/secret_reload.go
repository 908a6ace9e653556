package main

import (
	"errors"
	"fmt"

	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
	"supervisor/internal/secrets/bell"
)

func reloadSecret(args []string) error {
	var policyName string
	operands, err := cli.Command{Name: "secret reload", Usage: "[flags] NAME", Flags: []cli.Flag{policyFlag(&policyName)}}.Parse(args)
	if err != nil {
		return err
	} else if len(operands) != 1 {
		return errors.New("secret reload takes one NAME")
	}
	pol, err := cli.OwnPolicy(policyName)
	if err == nil {
		err = pol.CheckSecretName(operands[0])
	}
	if err == nil && !restartUsersOf(pol.SourceOf(operands[0])) {
		err = fmt.Errorf("no running MCP server or \"supervisor serve\" has the secret %s; each reads it at its next start", operands[0])
	}
	return err
}

// restartUsersOf reports whether any server has the secret.
func restartUsersOf(source policy.SecretSource) bool {
	isUsed := bell.Ring(plan.NewHost().OwnPath(bell.Folder), source)
	if isUsed {
		cli.Say(`"supervisor serve" is reading it again, and restarting the MCP servers that have it`)
	}
	return isUsed
}
