package main

import (
	"errors"
	"fmt"
	"os/exec"

	"supervisor/internal/cli"
	"supervisor/internal/helptext"
)

// Each script passes the words up to the cursor back to this command, and offers files if it gets nothing.
const (
	bashCompletion = `_supervisor() {
	mapfile -t COMPREPLY < <(supervisor completion -- "${COMP_WORDS[@]:0:COMP_CWORD+1}" 2> /dev/null)
}
complete -o default -F _supervisor supervisor
`
	zshCompletion = `#compdef supervisor
_supervisor() {
	local -a found=(${(f)"$(supervisor completion -- "${(@)words[1,CURRENT]}" 2> /dev/null)"})
	if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _supervisor ]]; then _supervisor "$@"; else compdef _supervisor supervisor; fi
`
	fishCompletion = `function __supervisor_complete
	set -l current (commandline -ct)
	set -l found (supervisor completion -- (commandline -opc) "$current" 2> /dev/null)
	if set -q found[1]; printf '%s\n' $found; else; __fish_complete_path "$current"; end
end
complete -c supervisor -f -a '(__supervisor_complete)'
`
)

func printCompletion(args []string) int {
	if len(args) > 2 && args[0] == "--" {
		for _, candidate := range helptext.Complete(args[2:], askForHelp) {
			fmt.Println(candidate)
		}
		return 0
	}
	shells, err := cli.Command{Name: "completion", Usage: "bash|zsh|fish"}.Parse(args)
	if err != nil {
		return cli.Exit(err)
	}
	scripts := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}
	if len(shells) != 1 || scripts[shells[0]] == "" {
		return cli.Fail(errors.New(`name one shell, bash, zsh or fish, as in "source <(supervisor completion bash)"`))
	}
	_, err = fmt.Print(scripts[shells[0]])
	return cli.Exit(err)
}

// askForHelp starts this program again, since some commands hand over to another.
func askForHelp(words ...string) string {
	if len(words) == 0 {
		return help()
	}
	out, _ := exec.Command(cli.OwnProgram, append(words[:len(words):len(words)], "--help")...).Output() // a command without help has nothing to offer
	return string(out)
}
