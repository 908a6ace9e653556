package main

import "supervisor/internal/cli"

func examine(args []string) int { return handOver(cli.DoctorCommandName, args) }
