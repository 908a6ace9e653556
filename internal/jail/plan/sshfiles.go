package plan

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/sshagent"
	"supervisor/internal/sys"
)

const sshConnect = ownFolder + "/ssh-connect"

// ssh hands a ProxyCommand to the user's shell with the host's name pasted in. Only a quote, or
// in fish a backslash, gets out of single quotes, so a name with either gets no ProxyCommand.
const sshConfig = `# Written by the supervisor. Your own ~/.ssh/config does not apply in the jail.
Match host "*,!localhost,!127.0.0.1,!::1,!*'*,!*\*"
	ProxyCommand bash ` + sshConnect + ` '%h' '%p'
Match all
`

// sshOwnKnownHosts is for a jail that shares the host, where the account's home is the real one.
const sshOwnKnownHosts = "\tUserKnownHostsFile ${HOME}/.ssh/known_hosts ${HOME}/.ssh/known_hosts2\n"

// sshConnectScript needs only bash and cat. Bash reads a socket a byte at a time, so the
// server's greeting is left for cat.
const sshConnectScript = `# Joins standard input and output to the host $1 and port $2, through the jail's proxy.
case $1 in
'' | *[!A-Za-z0-9._:-]*) printf 'supervisor: %q is not a host name\n' "$1" >&2; exit 1 ;;
*:*) target=[$1]:$2 ;;
*) target=$1:$2 ;;
esac
exec 3<> "/dev/tcp/$proxy" || exit
printf 'CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n' "$target" "$target" >&3
read -r _ status reason <&3 2> /dev/null || reason=nothing
while read -r header <&3 && [[ ${header%$'\r'} ]]; do :; done
if [[ $status != 200 ]]; then
	read -r -d '' -t 1 body <&3
	printf 'ssh cannot reach %s: %s\n' "$target" "${body:-the proxy answered ${status:+$status }${reason%$'\r'}}" >&2
	exit 1
fi
{ cat; kill $$; } <&0 >&3 2> /dev/null &
exec cat <&3
`

const publicSuffix = ".pub"

// addPublicFiles copies public keys, known hosts and allowed signers, out of hidden folders too.
func (s *survey) addPublicFiles() {
	for _, written := range slices.Concat(s.policy.SSHPublicFiles.Values(), s.sshFiles) {
		if at, ok := s.expand(written); ok {
			s.copyPublic(at)
		}
	}
	for _, entry := range s.policy.SSHKeyFolders {
		folder, ok := s.expand(entry.Value)
		if !ok {
			continue
		}
		all := sys.Names(unix.AT_FDCWD, s.host.Real(folder.onHost))
		slices.Sort(all)
		for _, name := range all {
			if _, hasPublic := slices.BinarySearch(all, name+publicSuffix); hasPublic || strings.HasSuffix(name, publicSuffix) {
				s.copyPublic(location{folder.onHost + "/" + name, folder.inJail + "/" + name})
			}
		}
	}
}

// copyPublic puts a private key's public half in its place, which is all that ssh and
// git need to find the key in the agent. The private file is read only if it stands alone.
func (s *survey) copyPublic(at location) {
	public := sshagent.PublicLines(s.readForSSH(at.onHost + publicSuffix))
	if public == nil {
		content := s.readForSSH(at.onHost)
		if public = sshagent.PublicHalf(content); public == nil {
			public = sshagent.PublicLines(content)
		}
		clear(content)
	}
	if public != nil {
		s.files = append(s.files, File{Path: path.Clean(at.inJail), Content: public})
	}
}

func (s *survey) readForSSH(absolute string) []byte {
	route, err := s.host.follow(absolute)
	if _, linked := s.workspace.linkInside(route); err != nil || linked {
		return nil
	}
	content, err := sys.ReadFile(unix.AT_FDCWD, route.Real, unix.RESOLVE_NO_SYMLINKS, maxSmallFile)
	if err != nil && !pathguard.IsAbsent(err) && !errors.Is(err, sys.ErrNotRegular) {
		s.warnings = append(s.warnings, fmt.Sprintf("%s is left out of the jail, because it cannot be read: %v", absolute, err))
	}
	return content
}
