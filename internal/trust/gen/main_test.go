package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheGeneratedTriggersAreCurrent(t *testing.T) {
	want, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	if have, err := os.ReadFile("../" + output); err != nil || !bytes.Equal(have, want) {
		t.Errorf("run make generate (%v)", err)
	}
}
