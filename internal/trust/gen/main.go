// Command gen writes the triggers as Go data, so that no start parses them. "go generate"
// runs it in the trust package's folder.
package main

import (
	"bytes"
	"fmt"
	"go/format"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"supervisor/policies"
)

const output = "triggers_gen.go"

func main() {
	source, err := generate()
	if err == nil {
		err = os.WriteFile(output, source, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func generate() ([]byte, error) {
	var file struct {
		Triggers []struct {
			Name   string
			Loaded bool
		}
	}
	if err := toml.NewDecoder(strings.NewReader(policies.Triggers)).DisallowUnknownFields().Decode(&file); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	out.WriteString("// Code generated from policies/trust/triggers.toml by \"make generate\". DO NOT EDIT.\n\npackage trust\n\nvar triggers = [...]trigger{\n")
	for _, t := range file.Triggers {
		fmt.Fprintf(&out, "{%q, %t},\n", t.Name, t.Loaded)
	}
	out.WriteString("}\n")
	return format.Source(out.Bytes())
}
