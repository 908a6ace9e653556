// Command dockerprofile prints the seccomp section that Docker's default profile gives
// the OCI spec on standard input. It is a module of its own, so that the supervisor does not depend on Docker's.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
)

func main() {
	var spec specs.Spec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		log.Fatal(err)
	}
	profile, err := seccomp.GetDefaultProfile(&spec)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(profile)
	}
	if err != nil {
		log.Fatal(err)
	}
}
