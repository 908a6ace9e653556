package session

import "supervisor/internal/cli"

// Setting returns that of the first jail. It is not safe for concurrent use, so use it before the first call.
func (s *Session) Setting() *cli.Setting { return s.launcher.setting }
