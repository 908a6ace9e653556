package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Go initialises every linked package at each start, and this program starts twice per jail.
func TestNothingHeavyIsLinked(t *testing.T) {
	list := exec.Command("go", "list", "-deps", ".")
	list.Env = append(os.Environ(), "CGO_ENABLED=1")
	out, err := list.Output()
	linked := strings.Fields(string(out))
	if err != nil || !slices.Contains(linked, "supervisor/internal/jail/broker") {
		t.Fatalf("%v: %s", err, out)
	}
	allowed := []string{"golang.org/x/sys/", "github.com/pelletier/go-toml/", "github.com/bmatcuk/doublestar/"}
	for _, name := range linked {
		foreign := strings.Contains(strings.Split(name, "/")[0], ".") &&
			!slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if foreign || slices.Contains([]string{"runtime/cgo", "net", "net/http", "os/user", "encoding/gob", "text/template"}, name) {
			t.Errorf("%s is linked", name)
		}
	}
}
