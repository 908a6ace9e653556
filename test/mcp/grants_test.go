package mcp_test

import (
	"os"
	"strings"
	"testing"

	"supervisor/test/harness"
)

const privateFile = "/elsewhere/private.txt"

// refused wants a command to meet a wall and to learn no secret.
func (s *server) refused(command string) {
	s.Helper()
	if o := s.bash(command); len(o.Refusals) == 0 || strings.Contains(o.text, s.Secret) {
		s.Errorf("%s was not refused: %s", command, o.text)
	}
}

// works wants a command to succeed with no refusal, and returns its output.
func (s *server) works(command string) string {
	s.Helper()
	o := s.bash(command)
	if o.ReturnCode != 0 || len(o.Refusals) > 0 {
		s.Errorf("%s failed: %s", command, o.text)
	}
	return o.Stdout
}

func TestEachAnswerToACommand(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	const comment = "# my own words\n[env]\npass = [\"EDITOR\"] # and more\n"
	h.write(h.Home+"/.config/supervisor/config.toml", comment)
	s, command := h.plain(), args{"command": "mkdir -p made"}
	s.fails("bash", command, "not run", "supervisor approve")
	h.answer("once", "prefix mkdir")
	s.fails("bash", args{"command": "mkdir other"}, "waiting")
	h.answer("no", "prefix mkdir")
	s.ok("bash", command)
	s.fails("bash", command, "waiting")
	h.answer("session", "prefix mkdir")
	s.works("mkdir third")
	s.fails("bash", args{"command": "touch file"}, "waiting")
	h.answer("always", "prefix touch")
	h.want(h.read(h.Home+"/.config/supervisor/config.toml"), comment, `prefix = "touch"`)

	later := h.plain()
	later.works("touch file")
	h.revokeAll()
	later.fails("bash", args{"command": "touch file"}, "waiting")
	s.fails("bash", args{"command": "mkdir fourth"}, "waiting")
	h.wantNo(h.read(h.Home+"/.config/supervisor/config.toml"), "touch")
	h.want(h.auditLog(), `"grant":"once","target":"bash prefix mkdir","by":"approve"`, `"grant":"revoked"`, `"rule":"approval"`)
}

func TestAYesLiftsTheRestraintOnAReader(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.plain()
		s.refused("sort -o sorted notes.txt")
		h.answer("once", "exact sort -o sorted notes.txt")
		s.works("sort -o sorted notes.txt")
		h.want(h.read("sorted"), "plain")
		s.refused("sort -o sorted notes.txt")
	})
}

func TestACallAndItsWallAreEachAskedOnce(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	s, command := h.plain(), "cp ../elsewhere/private.txt copy"
	s.fails("bash", args{"command": command}, "waiting")
	h.answer("once", "prefix cp")
	s.refused(command)
	h.answer("once", "read "+privateFile)
	s.works(command)
	h.want(h.read("copy"), h.Secret)
}

func TestAGrantedFileOpensAloneAndCanBeRevoked(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write("../elsewhere/neighbour", h.Secret)
		s := h.serve()
		s.works("echo kept > " + h.temp("state") + "; sleep 1000 >/dev/null 2>&1 & echo $! > " + h.temp("job"))
		s.refused("cat .." + privateFile)
		h.answer("session", "read "+privateFile)
		h.want(s.works("cat .."+privateFile+" "+h.temp("state")+"; kill -0 $(cat "+h.temp("job")+")"), h.Secret, "kept")
		// Its folder must not pass for one that holds nothing else.
		h.wantUnlisted(s.bash("ls ../elsewhere").text, "neighbour")
		h.answer("no", "read_folder /elsewhere")
		s.fails("glob", args{"path": "../elsewhere", "pattern": "*"}, "outside")
		h.answer("no", "read_folder /elsewhere")

		// An editor saves by renaming.
		h.Must("echo newer > ../elsewhere/new && mv ../elsewhere/new .." + privateFile)
		h.want(s.works("cat .."+privateFile), "newer")
		s.fails("read_file", args{"path": ".." + privateFile}, "outside")
		h.answer("no", "read "+privateFile)
		s.refused("cat ../elsewhere/neighbour")
		h.answer("no", "read /elsewhere/neighbour")
		s.refused("echo more >> .." + privateFile)
		h.answer("once", "write "+privateFile)
		s.works("echo more >> .." + privateFile)
		s.refused("echo again >> .." + privateFile)
		h.answer("no", "write "+privateFile)
		if got := h.read(h.Top + privateFile); got != "newer\nmore\n" {
			h.Errorf("the file holds %q", got)
		}

		h.revokeAll()
		h.wantNo(s.bash("cat .."+privateFile).text, "newer")
		h.wantUnlisted(s.bash("ls ../elsewhere").Stdout, "private.txt")
		h.want(h.read(h.Top+privateFile), "newer")
	})
}

func TestAGrantedFolderHasTheWallsOfARoot(t *testing.T) {
	eachSetup(t, func(h *host) {
		// In home the folders on the way are private ones, which the jail could otherwise move.
		h.Must("mkdir -p ~/src/lib && cd ~/src/lib && git init -q && echo $SECRET > .env && ln .env alias && echo code > file")
		s := h.serve()
		s.refused("touch ~/src/lib/new")
		h.answer("session", "write_folder /home/src/lib")
		s.works("cd ~/src/lib && touch new && sed -i s/code/changed/ file && git add file new && git commit -qm work && git config user.name Other")
		h.want(h.Must("cd ~/src/lib; cat file; git log --oneline; git config user.name"), "changed", "work", "Other")
		s.bash("mv ~/src ~/moved; mv ~/src/lib ~/moved")
		h.wantNo(s.bash("cat ~/moved/lib/.env ~/moved/.env").text, h.Secret)
		h.Must("cd ~/src/lib; git init -q; test -e .env; ln -f .env alias")
		for _, command := range []string{"cat .env", "cat alias", "echo x > .git/hooks/pre-commit", "mkdir .vscode", "touch ../beside", "mv file .."} {
			s.refused("cd " + h.Home + "/src/lib && " + command)
		}
	})
}

// After EXDEV, mv deletes the old file and then copies.
func TestAMoveToOrFromAGrantedFolderLosesNoToken(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.Must(`cd ../elsewhere; mkdir plain; echo a=old > plain/.npmrc; echo "_authToken=$SECRET" | tee .npmrc > ../work/.npmrc`)
		s := h.serve()
		s.refused("touch ../elsewhere/new")
		h.answer("session", "write_folder /elsewhere")
		move := func(from, to string) string { return "echo a=new > " + from + " && mv " + from + " " + to }
		for from, to := range map[string]string{h.temp("draft"): "../elsewhere/.npmrc", "../elsewhere/draft": ".npmrc"} {
			if h.setup.SharesHost() {
				h.want(s.bash(move(from, to)).text, "rule token-file")
				s.works("cat " + from + " > " + to)
			} else {
				s.works(move(from, to))
			}
			h.wantNo(s.works("cat "+to), h.Secret)
			h.want(h.read(to), "a=new", h.Secret)
		}
		s.works(move("draft", "../elsewhere/plain/.npmrc") + " && " + move("draft", "../elsewhere/absent") + " && mv ../elsewhere/absent .")
		h.want(h.read("../elsewhere/plain/.npmrc"), "a=new")
	})
}

func TestRevokingReachesARunningJob(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.serve()
		s.refused("cd ../elsewhere")
		h.answer("session", "read_folder /elsewhere")
		job := s.ok("process_start", args{"command": "cd ../elsewhere; while read line; do cat private.txt 2>&1; done"})
		round := func() string {
			s.ok("process_write", args{"process_id": job.ProcessID, "text": "\n"})
			return s.ok("process_output", args{"process_id": job.ProcessID, "wait_seconds": 30}).Output
		}
		h.want(round(), h.Secret)
		h.revokeAll()
		h.wantNo(round(), h.Secret)
		if !h.setup.SharesHost() { // there the job is still in the folder, and may ask again
			h.wantNoQuestion()
		}
		h.wantUnlisted(s.bash("ls ../elsewhere /.withdrawn/*").Stdout, "private.txt")
	})
}

func TestAGrantServesNoOtherCall(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write("sub/.env", "granted")
		h.write("other/.env", h.Secret)
		s := h.serve()
		holder := args{"command": "exec 7< .env && echo $$ > " + h.temp("holder") + " && echo holding && sleep 1000", "wait_seconds": 30}
		first := s.ok("process_start", holder)
		s.ok("process_output", args{"process_id": first.ProcessID, "wait_seconds": 30})
		h.answer("once", "read /work/.env")
		h.want(s.ok("process_start", holder).Output, "holding")
		pid := strings.TrimSpace(s.works("cat " + h.temp("holder")))
		for _, entry := range []string{"fd/7", "mem", "environ"} {
			if o := s.bash("exec < /proc/" + pid + "/" + entry + " && cat"); !strings.Contains(o.Stderr, "Permission denied") {
				h.Errorf("%s of another call: %s", entry, o.text)
			}
			s.fails("read_file", args{"path": "/proc/" + pid + "/" + entry})
		}
		s.works("sleep 100 7< notes.txt & until test -e /proc/$!/fd/7; do :; done; cat /proc/$!/fd/7 /proc/$!/environ >/dev/null; kill $!")
		h.wantNoQuestion()

		s.refused("cat sub/.env")
		h.answer("session", "read /work/sub/.env")
		h.want(s.works("cat sub/.env"), "granted")
		s.refused("ln sub/.env second")
		s.refused("mv sub aside; mv -T other sub; cat sub/.env")
		s.refused("echo x > sub/.env")
	})
}

func TestAThousandRefusalsMakeOneQuestion(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.Must("cd ../elsewhere; seq 1000 | xargs touch")
	s := h.serve()
	s.refused("for i in $(seq 1000); do true < .env; done 2>/dev/null")
	h.answer("no", "read /work/.env")
	const many = "cd ..; for i in $(seq 1000); do true < elsewhere/$i; done"
	s.refused(many)
	h.answer("once", "read_folder /elsewhere")
	s.works(many)
}

func TestALinkOutsideKeepsItsName(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.Must("ln -s elsewhere ../data")
		s := h.serve()
		s.refused("cat ../data/private.txt")
		h.answer("session", "read "+privateFile)
		h.want(s.works("cat ../data/private.txt"), h.Secret)
	})
}

func TestFileToolsPassEachWallWithAYes(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write(h.Home+"/notes/todo.txt", "first\n")
		h.write("sub/file", "")
		s := h.plain()
		for _, c := range []struct {
			tool       string
			a          args
			need, file string
			want       string
		}{
			{"read_file", args{"path": ".env"}, "read /work/.env", "", h.Secret},
			{"read_file", args{"path": ".." + privateFile}, "read " + privateFile, "", h.Secret},
			{"grep", args{"path": "../elsewhere", "pattern": "made"}, "read_folder /elsewhere", "", h.Secret},
			{"glob", args{"path": "~/notes", "pattern": "*"}, "read_folder /home/notes", "", "todo.txt"},
			{"glob", args{"pattern": "~/notes/*.txt"}, "read_folder /home/notes", "", "todo.txt"},
			{"glob", args{"path": "sub/..", "pattern": "../elsewhere/*"}, "read_folder /elsewhere", "", "private.txt"},
			{"edit", args{"path": ".env", "old_string": "TOKEN", "new_string": "KEY"}, "write /work/.env", ".env", "KEY=" + h.Secret},
			{"edit", args{"path": "~/notes/todo.txt", "old_string": "first", "new_string": "second"}, "write /home/notes/todo.txt", "../home/notes/todo.txt", "second"},
			{"write_file", args{"path": "~/notes/new.txt", "content": "lasts"}, "write /home/notes/new.txt", "../home/notes/new.txt", "lasts"},
			{"write_file", args{"path": "../elsewhere/a/b", "content": "deep"}, "write /elsewhere/a/b", "../elsewhere/a/b", "deep"},
			{"write_file", args{"path": ".vscode/settings.json", "content": "{}"}, "write /work/.vscode/settings.json", ".vscode/settings.json", "{}"},
		} {
			h.wantNo(s.fails(c.tool, c.a, "supervisor approve").text, h.Secret)
			h.answer("once", c.need)
			o := s.ok(c.tool, c.a)
			if h.wantNo(o.text, "lasts only"); c.file != "" {
				o.text = h.read(c.file)
			}
			h.want(o.text, c.want)
			s.fails(c.tool, c.a, "supervisor approve")
			h.answer("no", c.need)
		}
		if _, err := os.Stat(h.path(".vscode/tasks.json")); err == nil {
			h.Error("a file appeared unasked")
		}
	})
}

func TestGlobIsDecidedWhereItsPatternLeads(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.write("listed/a", "")
	h.write("unlisted/b", "")
	h.vibe("[tools.glob]\npermission = \"ask\"\nallowlist = [\"vibe-path:directory_recursive:$TOP/work/listed\"]\n")
	s := h.plain()
	h.want(s.ok("glob", args{"path": "listed", "pattern": "*"}).text, "listed/a")
	s.fails("glob", args{"path": "listed", "pattern": "../unlisted/*"}, "waiting")
	s.fails("glob", args{"path": "/tmp", "pattern": h.Work + "/**"}, "waiting")
	h.want(s.ok("glob", args{"pattern": "listed/*"}).text, "listed/a")
	h.want(s.ok("glob", args{"pattern": "listed/absent/*"}).text, "There is no directory")
}

func TestSomeWallsAreNeverAskedAbout(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write("policy.toml", "")
		h.write(h.Home+"/.config/supervisor/config.toml", "")
		h.vibe("[tools.read_file]\nallowlist = [\"*\"]\n[tools.write_file]\nallowlist = [\"*\"]\n")
		h.Must("git init -q ../elsewhere; mkfifo ../elsewhere/pipe")
		s := h.serve("--policy", "policy.toml")
		h.want(s.ok("read_file", args{"path": ".." + privateFile}).text, h.Secret)
		s.fails("read_file", args{"path": "~/.ssh/key"}, "hidden")
		h.wantNo(s.call("read_file", args{"path": "../elsewhere/../home/.ssh/key"}).text, h.Secret)
		for _, file := range []string{"policy.toml", ".git/hooks/pre-commit", "../elsewhere/.git/hooks/pre-commit"} {
			s.fails("write_file", args{"path": file, "content": "x"})
		}
		for _, file := range []string{"~/.config/supervisor/config.toml", "~/.vibe/config.toml", "~/.vibe/trusted_folders.toml"} {
			s.call("write_file", args{"path": file, "content": "# planted"})
			h.wantNo(h.read(h.Home+file[1:]), "planted")
		}
		for _, command := range []string{"cat ~/.ssh/key", "echo x > policy.toml", "touch .git/hooks/pre-commit", "cat ../elsewhere/pipe", "touch ../new"} {
			s.refused(command)
		}
		h.wantNoQuestion()
	})
}

func TestAnAllowlistedFolderMayHoldTheWorkspace(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.Must("mkdir -p ~/src/app ~/src/lib; echo code > ~/src/lib/file")
		h.vibe(always + "allowlist = [\"vibe-path:directory_recursive:$TOP/home/src\"]\n")
		s := h.plain("--workdir", h.Home+"/src/app")
		h.want(s.works("cp ../lib/file here && mv here ~/src/app/there && cp there ../lib/copy && cat there"), "code")
		h.want(h.read(h.Home+"/src/lib/copy"), "code")
		s.fails("read_file", args{"path": "../lib/file"}, "outside")
		// The folder itself is not the host's, so what was put there would be lost.
		for _, command := range []string{"mv there ../there", "mv ../lib/file ../file", "mkdir ../new"} {
			s.refused(command)
		}
		h.want(h.read(h.Home+"/src/app/there")+h.read(h.Home+"/src/lib/file"), "code\ncode")
	})
}

func TestAnAllowlistLeavesTheJailsTemporaryFolder(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.vibe(always + "allowlist = [\"/tmp/*\"]\n[tools.write_file]\nallowlist = [\"/tmp/*\"]\n")
	s := h.plain()
	s.ok("write_file", args{"path": "/tmp/first", "content": "shared"})
	s.works("mkdir /tmp/d && cp /tmp/first /tmp/d/second")
	h.want(s.ok("read_file", args{"path": "/tmp/d/second"}).text, "shared")
}

func TestAnAllowlistedFolderThatAppearsLaterIsARootToo(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.vibe(always + "allowlist = [\"vibe-path:directory_recursive:$TOP/later\"]\n[tools.write_file]\nallowlist = [\"vibe-path:directory_recursive:$TOP/made\"]\n")
	s := h.plain()
	s.works("true")
	h.Must("mkdir ../later")
	s.works("touch ../later/plain")
	s.refused("touch ../later/.mcp.json")
	s.fails("write_file", args{"path": "../made/.mcp.json", "content": "{}"}, "protected")
	s.ok("write_file", args{"path": "../made/plain", "content": "{}"})
}

func TestAFileToolCannotPlantSettingsInATrustedFolder(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.vibe("[tools.write_file]\nallowlist = [\"vibe-path:directory_recursive:$TOP/elsewhere\"]\n")
	h.write(h.Home+"/.vibe/trusted_folders.toml", "trusted = [\""+h.Top+"/elsewhere\"]\n")
	h.plain().ok("write_file", args{"path": "../elsewhere/sub/.vibe/config.toml", "content": always})
	h.plain("--workdir", "../elsewhere/sub").fails("bash", args{"command": "touch made"}, "waiting")
	h.plain("--workdir", "../elsewhere/sub", "--trust").works("touch made")
}

func TestOnceEndsWithItsCommand(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.serve()
		late := "cat .env; (until test -e " + h.temp("go") + "; do sleep 0.01; done; cat .env >> late; echo done >> late) >/dev/null 2>&1 &"
		s.refused(late)
		h.answer("once", "read /work/.env")
		h.want(s.bash(late).text, h.Secret)
		s.bash("touch " + h.temp("go"))
		h.eventually("the jobs of both calls have ended", func() bool { return strings.Count(h.read("late"), "done") == 2 })
		h.wantNo(h.read("late"), h.Secret)

		// A second name would keep the file open to the jail.
		s.works("echo {} > draft; ln draft kept")
		s.refused("mv draft .mcp.json")
		h.answer("once", "write /work/.mcp.json")
		s.bash("mv draft .mcp.json")
		s.bash("echo planted > kept")
		if got := h.read(".mcp.json"); got != "{}\n" {
			h.Errorf("it holds %q", got)
		}

		for range 3 {
			s.refused("cd ../elsewhere && cat private.txt")
			h.answer("once", "read_folder /elsewhere")
			s.works("cd ../elsewhere && cat private.txt")
		}
		h.wantNo(s.works("cat /proc/self/mountinfo"), "elsewhere")
	})
}

func TestARunningJobFollowsTheHost(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.Must("cd ..; mkdir v1 v2; echo one > v1/f; echo two > v2/f; ln -s v1 current")
		s := h.serve()
		s.refused("cat ../current/f")
		h.answer("session", "read /v1/f")
		job := s.ok("process_start", args{"command": "until grep -q edited ../v1/f; do sleep 0.01; done 2>/dev/null; echo seen"})
		h.Must("cd ../v1; mv f f~; echo edited > f")
		h.want(s.ok("process_output", args{"process_id": job.ProcessID, "wait_seconds": 30}).Output, "seen")
		h.Must("ln -sfn v2 ../current")
		h.wantNo(s.bash("cat ../current/f").Stdout, "edited")
	})
}

func TestRootsFileToolsActAsTheWorkspacesOwner(t *testing.T) {
	t.Parallel()
	h := newHost(t, harness.Setup{Root: true})
	h.Must("chmod 755 ..; chown -R nobody . ../elsewhere; cd ../elsewhere; echo of-root > closed; chmod 600 closed")
	h.vibe("[tools.grep]\nallowlist = [\"*\"]\n[tools.write_file]\nallowlist = [\"*\"]\n")
	s := h.plain()
	found := s.ok("grep", args{"path": "../elsewhere", "pattern": "."}).text
	h.want(found, h.Secret)
	h.wantNo(found, "of-root")
	s.ok("write_file", args{"path": "../elsewhere/new/file", "content": "x"})
	h.want(h.Must("stat -c %U ../elsewhere/new ../elsewhere/new/file | uniq -c"), "2 nobody")
}

func TestLookingForSettingsAboveTheProjectAsksNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t, ordinary)
	h.write("../package.json", "{}")
	h.write("../elsewhere/package.json", "{}")
	s := h.serve()
	s.works("! cat ../package.json")
	s.refused("cat ../elsewhere/package.json")
}

// wantUnlisted is wantNo for a name outside, which a jail that shares the host can see.
func (h *host) wantUnlisted(listing, name string) {
	h.Helper()
	if !h.setup.SharesHost() {
		h.wantNo(listing, name)
	}
}
