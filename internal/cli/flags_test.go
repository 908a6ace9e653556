package cli

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestFlagsEndWhereTheCommandStarts(t *testing.T) {
	for _, line := range []string{"--add-dir a --add-dir=b --auto-approve -- ls --add-dir c", "--auto-approve --add-dir a --add-dir b ls --add-dir c"} {
		var got Options
		operands, err := Command{Flags: got.Flags(), Wraps: true}.Parse(strings.Fields(line))
		if want := (Options{AddDirs: []string{"a", "b"}, AutoApprove: true}); err != nil || !reflect.DeepEqual(got, want) ||
			!slices.Equal(operands, []string{"ls", "--add-dir", "c"}) {
			t.Errorf("%s: %+v, %q, %v", line, got, operands, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("--env A=1 --policy=ci -- a --b")
	f.Fuzz(func(t *testing.T, line string) {
		var options Options
		args := slices.DeleteFunc(strings.Split(line, " "), func(arg string) bool { return arg == "-h" || arg == "--help" })
		operands, err := Command{Flags: options.Flags(), Wraps: true}.Parse(args)
		if err == nil && !slices.Equal(operands, args[len(args)-len(operands):]) {
			t.Fatalf("the command %q is not the end of %q", operands, args)
		}
	})
}
