package gitfile

import (
	"slices"
	"strconv"
	"strings"
)

// fitsRemote reports whether git, given the entry's value as a remote, runs no
// helper of the jail's choosing, passes no option to ssh, and enters no local
// repository (whose hooks a push would run) that Places has not accepted.
func (j *judge) fitsRemote(e *Entry) bool {
	v := e.Value
	if v == "" || v[0] == '-' || hasControl(v) {
		return false
	}
	if v == "." || j.namesRemote(e) {
		return true
	}
	if path, isLocal := localPath(v); isLocal {
		return !hasControl(path) && j.fitsLocal(path)
	}
	if scheme, rest, _ := strings.Cut(v, ":"); strings.HasPrefix(rest, "//") {
		return fitsURL(scheme, rest[len("//"):])
	}
	return isSCPAddress(v)
}

// LocalRemotes returns the folders of this machine that a config has git push to, each once and as written.
func LocalRemotes(entries []Entry) (paths []string) {
	j := judge{remotes: definedRemotes(entries)}
	for _, e := range entries {
		isRemote := (e.Section == "remote" || e.Section == "branch") &&
			slices.Contains([]string{"url", "pushurl", "pushdefault", "remote", "pushremote"}, e.Name)
		if path, isLocal := localPath(e.Value); isRemote && isLocal && !j.namesRemote(&e) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// localPath returns the folder of this machine that a remote's URL names, if it names one.
func localPath(url string) (path string, isLocal bool) {
	if rest, ok := strings.CutPrefix(url, "file://"); ok {
		path, ok = percentDecode(rest)
		return path, ok && strings.HasPrefix(path, "/")
	}
	before, _, hasColon := strings.Cut(url, ":")
	return url, url != "" && (!hasColon || strings.Contains(before, "/"))
}

// namesRemote reports whether the value is a remote's name rather than a path.
func (j *judge) namesRemote(e *Entry) bool {
	switch {
	case strings.ContainsAny(e.Value, "/:") || e.Value == ".." || e.Value[0] == '~':
		return false
	case e.Name == "url" || e.Name == "pushurl":
		// Git never looks these up as names, so defining a remote called "x"
		// must not vouch for the folder x. Checked by TestRemoteValues.
		return false
	default:
		// Git takes a word that names no remote for a folder.
		return j.remotes[e.Value]
	}
}

// fitsLocal refuses the spellings under which git would enter another folder
// than the one Places sees: it expands ~, and skips a bracketed "host".
func (j *judge) fitsLocal(path string) bool {
	if path[0] == '~' || path[0] == '[' || strings.Contains(path, "@[") {
		return false
	}
	return j.places != nil && j.places.LocalRemote(path)
}

func fitsURL(scheme, rest string) bool {
	switch scheme {
	case "http", "https":
		// These are split before they are decoded.
	case "ssh", "git":
		var ok bool
		if rest, ok = percentDecode(rest); !ok || hasControl(rest) {
			return false
		}
	default:
		return false
	}
	authority, path, _ := strings.Cut(rest, "/")
	return isAuthority(authority) && isRemotePath(path)
}

// isSCPAddress recognises [user@]host:path, but not transport::address.
func isSCPAddress(v string) bool {
	hostEnd := strings.IndexByte(v, ':')
	if strings.Contains(v[:hostEnd], "[") {
		hostEnd = strings.Index(v, "]:") + 1
	}
	path := v[hostEnd+1:]
	return isAuthority(v[:hostEnd]) && !strings.HasPrefix(path, ":") && isRemotePath(path)
}

// isRemotePath refuses an option, and "@[", after which git looks for the host.
func isRemotePath(path string) bool {
	return !strings.HasPrefix(path, "-") && !strings.Contains(path, "@[")
}

// isAuthority recognises [user[:password]@]host[:port]. Shell syntax is left
// out because ssh may put the user and the host into a ProxyCommand.
func isAuthority(s string) bool {
	if at := strings.LastIndexByte(s, '@'); at >= 0 {
		if !madeOf(s[:at], "-._~%+=:@") || s[0] == '-' {
			return false
		}
		s = s[at+1:]
	}
	if colon := strings.LastIndexByte(s, ':'); colon >= 0 && allDigits(s[colon+1:]) {
		s = s[:colon]
	}
	if len(s) > 2 && s[0] == '[' && s[len(s)-1] == ']' {
		return madeOf(s[1:len(s)-1], ":.%-") && s[1] != '-'
	}
	return madeOf(s, "-._") && s[0] != '-'
}

func percentDecode(s string) (string, bool) {
	decoded := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '%' {
			if i+3 > len(s) {
				return "", false
			}
			n, err := strconv.ParseUint(s[i+1:i+3], 16, 8)
			if err != nil {
				return "", false
			}
			c, i = byte(n), i+2
		}
		decoded = append(decoded, c)
	}
	return string(decoded), true
}
