package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	emptyFolder  = "empty"
	hugeFolder   = "huge"
	sourceFolder = "source"
	treeFolder   = "tree"
)

var recipes = map[string]string{
	emptyFolder: "",
	hugeFolder:  `for d in $(seq 300); do mkdir $d; (cd $d; seq 1000 | xargs touch); done`,
	sourceFolder: `printf '#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\nint main(void) { puts("hello"); }\n' > hello.c
		printf 'package main\nimport "encoding/json"\nimport "os"\nfunc main() { json.NewEncoder(os.Stdout).Encode("hello") }\n' > hello.go`,
	// Go's own sources and tests are about 15,000 files.
	treeFolder: `cp -rL --no-preserve=mode "$(go env GOROOT)"/{src,test} .`,
}

// workspaces makes each folder when it is first needed.
type workspaces struct{ top string }

func (w *workspaces) get(name string) (string, error) {
	folder := filepath.Join(w.top, name)
	if err := os.Mkdir(folder, 0o755); os.IsExist(err) {
		return folder, nil
	}
	cmd := exec.Command("bash", "-ec", recipes[name]+"\nsync")
	cmd.Dir = folder
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("make the %s workspace: %w\n%s", name, err, out)
	}
	return folder, nil
}
