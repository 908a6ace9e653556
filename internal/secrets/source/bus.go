package source

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const busVariable = "DBUS_SESSION_BUS_ADDRESS"

// Bus is the socket of the user's session bus: an absolute path, or "@" and an abstract name.
type Bus string

// FindBus looks where a session puts its bus, since MCP clients start servers without
// its variables. It takes only sockets: other addresses start a program or leave the host.
func FindBus(env []string) (Bus, error) {
	if addresses, _ := lookup(env, busVariable); addresses != "" && addresses != "autolaunch:" {
		return parseBus(addresses)
	}
	if folder, _ := lookup(env, "XDG_RUNTIME_DIR"); path.IsAbs(folder) && unix.Access(folder+"/bus", unix.F_OK) == nil {
		return Bus(folder + "/bus"), nil
	}
	return Bus("/run/user/" + strconv.Itoa(os.Geteuid()) + "/bus"), nil
}

func parseBus(addresses string) (Bus, error) {
	for address := range strings.SplitSeq(addresses, ";") {
		pairs, isSocket := strings.CutPrefix(address, "unix:")
		for pair := range strings.SplitSeq(pairs, ",") {
			key, escaped, _ := strings.Cut(pair, "=")
			switch value := unescape(escaped); {
			case !isSocket || value == "" || strings.ContainsRune(value, 0):
			case key == "path" && path.IsAbs(value):
				return Bus(value), nil
			case key == "abstract":
				return Bus("@" + value), nil
			}
		}
	}
	return "", errors.New(busVariable + " names no local socket; unset it, or set it to unix:path=SOCKET")
}

// unescape returns nothing for a malformed value.
func unescape(escaped string) string {
	parts := strings.Split(escaped, "%")
	for i, part := range parts[1:] {
		code, err := strconv.ParseUint(part[:min(2, len(part))], 16, 8)
		if err != nil || len(part) < 2 {
			return ""
		}
		parts[i+1] = string([]byte{byte(code)}) + part[2:]
	}
	return strings.Join(parts, "")
}

// Address returns the bus as DBUS_SESSION_BUS_ADDRESS spells it.
func (b Bus) Address() string {
	name, isAbstract := strings.CutPrefix(string(b), "@")
	address := []byte("unix:path=")
	if isAbstract {
		address = []byte("unix:abstract=")
	}
	for _, c := range []byte(name) {
		if (c >= '-' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') {
			address = append(address, c)
		} else {
			address = fmt.Appendf(address, "%%%02x", c)
		}
	}
	return string(address)
}

func (h *Host) reachesBus(bus Bus) bool {
	return path.IsAbs(string(bus)) && h.Reach.Covers(string(bus))
}
