package main

import "supervisor/internal/cli"

func setUpAgent(args []string) int { return handOver(cli.SetupCommandName, args) }
