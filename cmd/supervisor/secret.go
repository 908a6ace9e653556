package main

import "supervisor/internal/cli"

func manageSecrets(args []string) int { return handOver(cli.SecretCommandName, args) }
