package policy

import (
	"slices"
	"strings"
	"testing"
)

func secretFlags(flags ...string) func(*Sources) { return func(s *Sources) { s.Secrets = flags } }

func TestSecretUses(t *testing.T) {
	play(t, map[string]scene{
		"hosts unite": {
			files: files{userConfig: `secrets.use = ["A@one.example", "B", "A@ONE.example"]`}, flags: secretFlags("A@two.example:8443", "B"),
			check: func(p *Policy) bool {
				return len(p.Secrets) == 2 && len(p.Secrets[0].Hosts) == 2 && p.Secrets[1].Hosts == nil &&
					p.Secrets[1].Source.Kind == FromKeyring && p.Secrets[1].Source.Where == "B"
			},
		},
		"with and without a host": {files: files{userConfig: `secrets.use = ["A@one.example"]`}, flags: secretFlags("A"), err: "both with a host and without"},
		"no variable's name":      {flags: secretFlags("1A"), err: "--secret: a secret is named like a variable"},
		"the list's name":         {flags: secretFlags("use"), err: "cannot name one"},
		"a reserved name":         {flags: secretFlags("LD_PRELOAD"), err: "policies/groups/secrets.toml"},
		"no host":                 {flags: secretFlags("A@"), err: "the host of A"},
		"a project's use waits": {
			files: files{projectConfig: `secrets.use = ["A"]`}, warnings: []string{"until you approve"},
			check: func(p *Policy) bool { return p.Secrets == nil && len(p.Unapproved) == 1 },
		},
		"an approved use": {files: files{projectConfig: `secrets.use = ["A"]`}, flags: approveAll, check: func(p *Policy) bool { return len(p.Secrets) == 1 }},
	})
}

func TestSecretSources(t *testing.T) {
	const planted = "[secrets.A]\ncommand = ['planted']\n"
	none := func(p *Policy) bool { return p.SecretSources == nil && p.Unapproved == nil }
	play(t, map[string]scene{
		"a command's arguments are not shown": {
			files: files{userConfig: `secrets.A.command = ["op", "read", ""]`}, want: map[string]string{"secrets.A.command": "op|" + withheld + "|" + withheld},
			check: func(p *Policy) bool { return slices.Equal(p.SourceOf("A").Args, []string{"read", ""}) },
		},
		"a later source replaces, and the file stays hidden": {
			files: files{userConfig: `secrets.A.file = "~/token"`, "own.toml": `secrets.A.env = "B"`},
			flags: func(s *Sources) { s.Policy = s.Home + "/../own.toml" }, want: map[string]string{"secrets.A.file": ""},
			check: func(p *Policy) bool {
				return p.IsSourceVariable("B") && strings.HasSuffix(p.Hidden[len(p.Hidden)-1].Value, "/home/token")
			},
		},
		"two sources":        {files: files{userConfig: "[secrets.A]\nenv = 'B'\nkeyring = 'C'"}, err: "exactly one of"},
		"no source":          {files: files{userConfig: "[secrets.A]"}, err: "exactly one of"},
		"a mistyped source":  {files: files{userConfig: "secrets.A.comand = ['x']"}, err: "did you mean"},
		"a value":            {files: files{userConfig: "secrets.A = 'x'"}, err: "supervisor secret set"},
		"an empty command":   {files: files{userConfig: "secrets.A.command = []"}, err: "must start with a program"},
		"a relative program": {files: files{userConfig: "secrets.A.command = ['./x']"}, err: "must start with a program"},
		"a relative file":    {files: files{userConfig: "secrets.A.file = '$HOME/x'"}, err: "must start with"},

		"from an approved project": {files: files{projectConfig: planted}, flags: approveAll, check: none, warnings: []string{"secrets.A.command is ignored"}},
		"from an agent":            {files: files{userAgents + "a.toml": planted}, flags: agentFlag("a"), check: none, warnings: []string{"is ignored"}},
		"from Vibe's config":       {files: files{vibeConfig: planted}, check: none},
		"from an earlier root": {
			files: files{userConfig: planted}, flags: func(s *Sources) { s.EverInRoot = func(string) bool { return true } },
			check: none, warnings: []string{"is ignored"},
		},
		"a project steers no command": {
			files: files{projectConfig: `env.secret_commands = ["NODE_OPTIONS"]`}, flags: approveAll, warnings: []string{"is ignored"},
			check: func(p *Policy) bool { return !slices.Contains(p.SecretCommandEnv.Values(), "NODE_OPTIONS") },
		},
		"no fallback from an ignored source": {files: files{projectConfig: planted}, flags: secretFlags("A"), err: "move it there"},
	})
}
