package sshagent

import (
	"bytes"
	"encoding/base64"
	"os"
	"os/exec"
	"strings"
	"testing"

	"supervisor/test/harness"
)

// keygen makes a key and a certificate for it, and returns the private file's path.
func keygen(t *testing.T, kind string) string {
	harness.Need(t, "ssh-keygen")
	file := t.TempDir() + "/key"
	script := `ssh-keygen -q -t "$1" -N '' -C '' -f "$0" && ssh-keygen -q -s "$0" -I name -n user "$0.pub"`
	if out, err := exec.Command("sh", "-c", script, file, kind).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return file
}

func read(t *testing.T, file string) []byte {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestKeysAgreeWithOpenSSH(t *testing.T) {
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		file := keygen(t, kind)
		for _, public := range []string{file + ".pub", file + "-cert.pub"} {
			words := strings.Fields(string(read(t, public)))
			if got := string(PublicLines(read(t, public))); got != words[0]+" "+words[1]+"\n" {
				t.Errorf("%s: the public lines are %q", words[0], got)
			}
			blob, _ := base64.StdEncoding.DecodeString(words[1])
			want, err := exec.Command("ssh-keygen", "-l", "-f", public).Output()
			if got := fingerprint(blob); err != nil || !strings.Contains(string(want), " "+got+" ") {
				t.Errorf("%s: got %s, want %s (%v)", words[0], got, want, err)
			}
		}
		if got := PublicHalf(read(t, file)); !bytes.Equal(got, PublicLines(read(t, file+".pub"))) {
			t.Errorf("%s: the public half is %q", kind, got)
		}
	}
}

func keyLine(parts ...string) string {
	return parts[0] + " " + base64.StdEncoding.EncodeToString(strs(parts...))
}

func TestOnlyPublicKeysAreCopied(t *testing.T) {
	key, private := keyLine("ssh-ed25519", "public"), string(read(t, keygen(t, "ed25519")))
	for file, want := range map[string]string{
		private:                                  "",
		strings.ReplaceAll(private, "\n", " "):   "",
		keyLine("ssh-ed25519", "public", "seed"): "",
		keyLine("made-up", "public"):             "",
		keyLine("made-up"):                       "",
		"ssh-rsa" + key[len("ssh-ed25519"):]:     "",
		"TOKEN=made-up\n# " + key:                "",
		key + " a comment\r\n" + private:         key + "\n",
		"@revoked |1|a|b\t" + key:                "@revoked |1|a|b\t" + key + "\n",
		`a@b namespaces="git,a b" ` + key:        `a@b namespaces="git,a b" ` + key + "\n",
	} {
		if got := string(PublicLines([]byte(file))); got != want {
			t.Errorf("%q gives %q, want %q", file, got, want)
		}
	}
}

func FuzzPublicLines(f *testing.F) {
	f.Add([]byte("host " + keyLine("ssh-rsa", "e", "n") + " comment\n"))
	private := append([]byte("openssh-key-v1\x00"), strs("none", "none", "", "", string(strs("ssh-ed25519", "public")))...)
	f.Add([]byte("-----BEGIN OPENSSH PRIVATE KEY-----\n" + base64.StdEncoding.EncodeToString(private) + "\n-"))
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, public := range [][]byte{PublicLines(file), PublicHalf(file)} {
			if again := PublicLines(public); !bytes.Equal(again, public) {
				t.Errorf("%q becomes %q", public, again)
			}
		}
	})
}
