// Package servers_test starts MCP servers through "supervisor serve", and looks at their jails from inside.
package servers_test
