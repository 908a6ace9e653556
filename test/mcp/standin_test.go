package mcp_test

import (
	"strings"
	"testing"
)

func (h *host) useStandIns() {
	h.write(h.Home+"/.config/supervisor/config.toml", "[secret_files]\nstand_in = [\".env\"]\n")
}

func TestToolsReadAStandIn(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.useStandIns()
		s := h.serve()
		read := s.ok("read_file", args{"path": ".env"})
		h.want(read.Content, "TOKEN=stand-in")
		h.want(strings.Join(read.Warnings, " "), "stand-in")
		h.want(s.works("cat .env"), read.Content)
		h.wantNo(read.text+s.ok("grep", args{"pattern": "TOKEN"}).text+s.call("grep", args{"pattern": "TOKEN", "path": ".env"}).text, h.Secret)
		h.wantNoQuestion()
	})
}

func TestNoGrantLetsAToolWriteAStandInBack(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.useStandIns()
		s := h.serve()
		back := args{"path": ".env", "content": s.ok("read_file", args{"path": ".env"}).Content + "NEW=1\n"}
		s.fails("write_file", back, "secret")
		h.answer("session", "write /work/.env")
		s.fails("write_file", back, "stand-in")

		edit := args{"file_path": ".env", "old_string": "TOKEN=", "new_string": "NEW=1\nTOKEN="}
		s.fails("edit", edit, "secret")
		h.answer("session", "write /work/.env")
		s.ok("edit", edit)
		if got := h.read(".env"); got != "NEW=1\nTOKEN="+h.Secret+"\n" {
			h.Errorf("the file holds %q", got)
		}
		s.ok("write_file", args{"path": ".env", "content": "OWN=1\n"})
	})
}

func TestNoGrantLetsACommandWriteAStandInBack(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.useStandIns()
		s := h.serve()
		s.works("cat .env > copy; cat .env > " + h.temp("copy"))
		s.refused("sed -i s/TOKEN/T/ .env")
		h.wantNoQuestion()
		s.refused("echo NEW=1 >> .env")
		h.answer("session", "write /work/.env")
		h.want(s.works("echo NEW=1 >> .env; cat .env"), h.Secret)
		for _, command := range []string{"cat copy > .env", "cp copy .env", "mv copy .env", "mv " + h.temp("copy") + " .env", "rm .env"} {
			s.refused(command)
		}
		if got := h.read(".env"); got != "TOKEN="+h.Secret+"\nNEW=1\n" {
			h.Errorf("the file holds %q", got)
		}
	})
}
