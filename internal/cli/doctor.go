package cli

// DoctorCommandName is the name under which supervisor-mcp is "supervisor doctor".
const DoctorCommandName = "supervisor-doctor"
