package bundle

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const smallest = `{"id":"p","name":"P","version":"1.0.0"}`

// shell runs a script in a folder.
func shell(t *testing.T, folder, script string) {
	t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = folder
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// made returns the smallest package after a script has run in it.
func made(t *testing.T, script string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	shell(t, top, "mkdir p; cd p; printf %s '"+smallest+"' > plugin.json\n"+script)
	return top + "/p"
}

func TestEachLimitAtAndPastItsEdge(t *testing.T) {
	const fill = `head -c $((8*1024*1024 - $(wc -c < plugin.json))) /dev/zero > big`
	const pad = `printf '%*s' $((65536 - $(wc -c < plugin.json))) '' >> plugin.json`
	for script, want := range map[string]string{
		`touch f{1..127}`:                         "",
		`touch f{1..127}; mkdir d; touch d/f`:     "more than 128 files",
		fill:                                      "",
		fill + `; echo > more`:                    "more than 8 MiB",
		`truncate -s 100G sparse`:                 "more than 8 MiB",
		pad:                                       "",
		pad + `; echo >> plugin.json`:             "more than 64 KiB",
		`mkdir -p 1/2/3/4/5/6/7/8; touch $_/f`:    "",
		`mkdir -p 1/2/3/4/5/6/7/8/9; touch $_/f`:  "more than 8 levels",
		`mkdir d{1..1200}`:                        "many empty folders",
		`ln -s plugin.json link`:                  "link is a symbolic link",
		`mkdir d; ln -s .. d/up`:                  "d/up is a symbolic link",
		`mv plugin.json ..; ln -s ../plugin.json`: "plugin.json is a symbolic link",
		`cd ..; mv p q; ln -s q p`:                "p is a symbolic link",
		`mkfifo pipe`:                             "pipe is not a regular file",
		`rm plugin.json; mkfifo plugin.json`:      "plugin.json is not a regular file",
		`echo x > ../outside; ln ../outside in`:   "in has another hard link",
		`touch $'a\nb'`:                           "no plain name",
		`touch $'\xff'`:                           "no plain name",
		`mv plugin.json Plugin.JSON`:              "no plugin.json",
		`rm plugin.json; mkdir plugin.json`:       "no plugin.json",
		`sed -i 's/"p"/"q"/' plugin.json`:         "not the folder's name",
		`mkdir -p .git d/node_modules; touch .git/f{1..200}; ln -s / d/node_modules/x; ln -s / node_modules`: "",
	} {
		if _, err := (Reader{}).Read(made(t, script)); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s:\n got %v\nwant %q", script, err, want)
		}
	}
}

func TestARelativeCommandIsAProgramOfThePackage(t *testing.T) {
	for command, want := range map[string]string{
		"./bin/run": "", "bin/run": "", "./bin/../bin//run": "", "node": "", "/usr/bin/node": "", "~/bin/run": "", "{workspace}/run": "",
		"./run": `no file "run"`, "bin/absent": "no file", "./bin": "no file", "../p/bin/run": "no file", "./bin/data": "not executable",
		"./bin/run --flag": "in args", "node bin/data": "in args", "./node_modules/run": "no part of a package",
	} {
		manifest := smallest[:len(smallest)-1] + `,"permissions":["mcp.start"],"mcp":{"id":"s","permissions":["mcp.start"],"command":"` + command + `"}}`
		folder := made(t, `mkdir bin node_modules; touch bin/{run,data} node_modules/run; chmod +x */run; echo '`+manifest+`' > plugin.json`)
		if _, err := (Reader{}).Read(folder); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s:\n got %v\nwant %q", command, err, want)
		}
		if _, err := (Reader{IsStored: true}).Read(folder); err != nil {
			t.Errorf("%s, as a stored copy: %v", command, err)
		}
	}
}

func TestAFileIsAPackageOfItsOwn(t *testing.T) {
	b, err := Reader{}.Read(made(t, `mv plugin.json 'plugin (1).json'; touch other`) + "/plugin (1).json")
	if err != nil || len(b.Files) != 1 || b.Files[0].Path != "plugin.json" {
		t.Errorf("%+v, %v", b, err)
	}
}

func TestAPackageThatChangesIsRefused(t *testing.T) {
	for script, want := range map[string]error{
		`true`: nil, `echo 2 > a`: ErrChanging, `echo 22 > z`: ErrChanging, `touch new`: ErrChanging,
		`rm z`: ErrChanging, `chmod +x a`: ErrChanging, `cp a b; mv b a`: ErrChanging,
	} {
		folder, isDone := made(t, `echo 1 > a; echo 1 > z; sleep 0.02`), false
		// The first reading has passed "a", and is about to end.
		meddle := func(absolute string, _ []byte) error {
			if strings.HasSuffix(absolute, "/z") && !isDone {
				isDone = true
				shell(t, folder, script)
			}
			return nil
		}
		if _, err := (Reader{Guard: meddle}).Read(folder); !errors.Is(err, want) {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestACopyHasTheSameDigest(t *testing.T) {
	digests := map[string]bool{}
	for _, script := range []string{`mkdir d; echo 1 > d/a`, `mkdir d; echo 2 > d/a`, `mkdir d; echo 1 > d/b`, `mkdir d; echo 1 > d/a; chmod +x d/a`} {
		folder := made(t, script)
		b, err := Reader{}.Read(folder)
		if err == nil {
			err = b.WriteTo(folder + "-copy")
		}
		if err != nil {
			t.Fatal(err)
		}
		if stored, err := (Reader{IsStored: true}).Read(folder + "-copy"); err != nil || stored.Digest() != b.Digest() || digests[b.Digest()] {
			t.Errorf("%s: %v", script, err)
		}
		digests[b.Digest()] = true
	}
}

func TestAFolderNamedAsTheManifestIsNotSigned(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	if _, _, _, err := (Reader{}).Sign(made(t, `rm plugin.json; mkdir plugin.json`), key, ""); !errors.Is(err, errNoManifest) {
		t.Error(err)
	}
}

func TestASignatureCoversEverythingButTheManifestsLayout(t *testing.T) {
	key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	for script, isValid := range map[string]bool{
		`true`: true, `sed -i 's/$/\r/; s/^ *//' plugin.json`: true, `mkdir .git; touch .git/x`: true,
		`echo 2 > a`: false, `chmod +x a`: false, `mv a b`: false, `rm a`: false, `touch new`: false,
		`sed -i s/1.0.0/1.0.1/ plugin.json`: false, `sed -i s/Someone/Other/ plugin.json`: false,
	} {
		folder := made(t, `echo 1 > a`)
		for range 2 { // the second replaces the first
			_, _, after, err := Reader{}.Sign(folder, key, "Someone")
			if err = errors.Join(err, os.WriteFile(folder+"/plugin.json", after, 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		shell(t, folder, script)
		b, err := Reader{}.Read(folder)
		if (err == nil) != isValid || (isValid && b.Signer() == "") || (!isValid && !strings.Contains(err.Error(), "$.signature")) {
			t.Errorf("%s: %v", script, err)
		}
	}
}
