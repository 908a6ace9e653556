package plan

import (
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// Host is the supervisor's own situation.
type Host struct {
	Env      []string
	UID, GID int

	resolver *pathguard.Resolver
	passwd   *string
}

// NewHost describes this process.
func NewHost() *Host {
	return &Host{Env: os.Environ(), UID: os.Geteuid(), GID: os.Getegid()}
}

func (h *Host) follow(absolute string) (pathguard.Route, error) {
	if h.resolver == nil {
		h.resolver = pathguard.NewResolver()
	}
	return h.resolver.Follow(absolute)
}

// Getenv returns a variable of the host, or nothing.
func (h *Host) Getenv(name string) string {
	for _, variable := range h.Env {
		if len(variable) > len(name) && variable[len(name)] == '=' && strings.HasPrefix(variable, name) {
			return variable[len(name)+1:]
		}
	}
	return ""
}

// folder returns a variable that holds an absolute path, or nothing.
func (h *Host) folder(variable string) string {
	if value := h.Getenv(variable); path.IsAbs(value) {
		return path.Clean(value)
	}
	return ""
}

type account struct {
	name, home string
	gid        int
}

func (h *Host) account(uid int) (account, bool) {
	if h.passwd == nil {
		data, _ := sys.ReadFile(unix.AT_FDCWD, "/etc/passwd", 0, 64<<20) // a container may have none
		h.passwd = new(string(data))
	}
	for line := range strings.Lines(*h.passwd) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == strconv.Itoa(uid) {
			gid, err := strconv.Atoi(fields[3])
			return account{name: fields[0], home: fields[5], gid: gid}, err == nil
		}
	}
	return account{}, false
}

// home returns the user's home folder as the environment names it, or nothing.
func (h *Host) home() string {
	if home := h.folder("HOME"); home != "" {
		return home
	}
	if user, _ := h.account(h.UID); path.IsAbs(user.home) {
		return path.Clean(user.home)
	}
	return ""
}

// baseFolders are the folders in home that an XDG variable can move.
var baseFolders = [...]struct{ variable, inHome string }{
	{"XDG_CONFIG_HOME", ".config"}, {"XDG_CACHE_HOME", ".cache"},
	{"XDG_DATA_HOME", ".local/share"}, {"XDG_STATE_HOME", ".local/state"},
}

// moved returns where an XDG variable has moved a path in home, or nothing.
func (h *Host) moved(inHome string) string {
	for _, base := range baseFolders {
		if sys.Within(inHome, base.inHome) {
			if folder := h.folder(base.variable); folder != "" {
				return folder + inHome[len(base.inHome):]
			}
		}
	}
	return ""
}

// OwnPath returns where one of the supervisor's own files lies, given its usual
// path in home. It is empty if the user has no home.
func (h *Host) OwnPath(inHome string) string {
	if moved := h.moved(inHome); moved != "" || h.home() == "" {
		return moved
	}
	return path.Join(h.home(), inHome)
}

// VibeHome returns the folder of Vibe's own files. It is empty if the user has none.
func (h *Host) VibeHome() string {
	named := h.Getenv("VIBE_HOME")
	switch {
	case named == "":
		return h.OwnPath(".vibe")
	case named == "~" || strings.HasPrefix(named, "~/"):
		return h.OwnPath("." + named[1:])
	}
	absolute, _ := filepath.Abs(named) // without a current folder it names nothing
	return absolute
}

// Real returns where a path leads, whether or not anything is there.
func (h *Host) Real(absolute string) string {
	route, _ := h.follow(absolute) // the part that resolves is enough
	return route.Real
}
