package plan

// GuestCommand is the command with the arguments that the policy gives its program.
func (p *Plan) GuestCommand(command []string) []string { return p.policy.GuestCommand(command) }
