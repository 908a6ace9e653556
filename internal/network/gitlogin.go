package network

import (
	"fmt"
	"strings"

	"supervisor/internal/secrets"
)

// gitHelper answers with a variable, and keeps a user name that git has already.
const gitHelper = `!f() { [ "$1" = get ] || return 0; grep -q ^username= || echo username=x-access-token; echo "password=$%s"; }; f`

// gitLogins returns the variable that has git log in to each secret's hosts with its placeholder. The user's own
// credential helpers are left out of the jail. One that the jail sets up in a file comes first, and so still wins.
//
// Precondition: names and hosts are valid, and so hold no quote.
func gitLogins(used []secrets.Secret) (variables []string) {
	var settings []string
	for _, secret := range used {
		for _, host := range secret.Hosts {
			schemes := []string{"https"}
			if host.IsLoopback() {
				schemes = append(schemes, "http")
			}
			for _, scheme := range schemes {
				settings = append(settings, fmt.Sprintf("'credential.%s://%s.helper="+gitHelper+"'", scheme, host, secret.Name))
			}
		}
	}
	if settings == nil {
		return nil
	}
	return []string{"GIT_CONFIG_PARAMETERS=" + strings.Join(settings, " ")}
}
