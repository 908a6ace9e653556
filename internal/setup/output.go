package setup

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"supervisor/internal/configfile"
	"supervisor/internal/jail/plan"
)

const outputPatience = time.Minute

// An output is the JSON that a command of the agent's prints, with some values made null.
type output struct {
	Command []string
	// Scratch is a variable that names an empty folder meanwhile, so that the command changes none of the user's files.
	Scratch string
	Null    string
}

func (o *output) String() string {
	return fmt.Sprintf("what %q prints, with %s = null", strings.Join(o.Command, " "), o.Null)
}

// find returns the program, and a PATH for its interpreter. It runs outside any jail, so no jail may have chosen either.
func (o *output) find(host *plan.Host) (program, search string, err error) {
	folders := plan.EarlierReach(host).SearchPath(host.Getenv("PATH"), o.Command[0])
	for _, folder := range folders {
		if program, err := exec.LookPath(folder + "/" + o.Command[0]); err == nil {
			return program, strings.Join(folders, ":"), nil
		}
	}
	return "", "", fmt.Errorf("it is made by %s, which is not on PATH or only where a jail could have written it; install it outside every workspace", o.Command[0])
}

func (o *output) run(host *plan.Host) ([]byte, error) {
	program, search, err := o.find(host)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "supervisor-setup-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }() // a leftover in the temporary folder is no failure
	ctx, cancel := context.WithTimeout(context.Background(), outputPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, o.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", append(slices.Clip(host.Env), o.Scratch+"="+scratch, "PATH="+search), time.Second
	data, err := cmd.Output()
	var doc *configfile.Document
	if err == nil {
		doc, err = configfile.Parse(configfile.JSON, data)
	}
	if err != nil {
		return nil, fmt.Errorf("it is made by %q, which failed (%w); install or update %s", strings.Join(o.Command, " "), err, o.Command[0])
	}
	count := len(matches(doc.Root, o.Null))
	if count == 0 {
		return nil, fmt.Errorf("this version of %s prints no %s; jail it whole instead, with --policy %[1]s", o.Command[0], o.Null)
	}
	for i := range count {
		if err := doc.Replace(matches(doc.Root, o.Null)[i].node, "null"); err != nil {
			return nil, err
		}
	}
	return doc.Bytes(), nil
}
