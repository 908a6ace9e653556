// Command gen writes the default preset as Go data. "go generate" runs it in the
// policy package's folder.
package main

import (
	"bytes"
	"fmt"
	"go/format"
	"os"
	"reflect"

	"supervisor/internal/policy"
)

func main() {
	source, err := generate()
	if err == nil {
		err = os.WriteFile("default_gen.go", source, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func generate() ([]byte, error) {
	parsed, err := policy.ParseDefault()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	out.WriteString("// Code generated from policies/default.toml by \"make generate\". DO NOT EDIT.\n\npackage policy\n\nvar parsedDefault = Policy{\n")
	fmt.Fprintf(&out, "Layers: %#v,\n", parsed.Layers)
	for field, value := range reflect.ValueOf(*parsed).Fields() {
		if list, _ := reflect.TypeAssert[policy.List](value); len(list) > 0 {
			fmt.Fprintf(&out, "%s: ", field.Name)
			writeList(&out, list)
			out.WriteString(",\n")
		}
	}
	out.WriteString("Settings: []Setting{\n")
	for _, s := range parsed.Settings {
		fmt.Fprintf(&out, "{%q, %q, %q, ", s.Key, s.Name, s.Origin)
		writeList(&out, s.Values)
		out.WriteString("},\n")
	}
	out.WriteString("},\n}\n")
	return format.Source(out.Bytes())
}

func writeList(out *bytes.Buffer, list policy.List) {
	out.WriteString("List{\n")
	for _, entry := range list {
		fmt.Fprintf(out, "{%q, %q, true},\n", entry.Value, entry.Origin)
	}
	out.WriteString("}")
}
