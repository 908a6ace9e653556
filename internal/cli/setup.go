package cli

// SetupCommandName is the name under which supervisor-mcp is "supervisor setup".
const SetupCommandName = "supervisor-setup"
