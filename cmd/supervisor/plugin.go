package main

import "supervisor/internal/cli"

func managePlugins(args []string) int { return handOver(cli.PluginCommandName, args) }
