package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// settings returns all that a config says of a server. Each value that may hold a token passes through hide.
func (s *Server) settings(hide func(string) string) (all []Setting) {
	add := func(field string, values ...string) {
		if len(values) > 1 || (len(values) == 1 && values[0] != "") {
			all = append(all, Setting{Key: serverKey.spelled(s.Name) + "." + field, Origin: s.Origin, Values: s.added(nil, values)})
		}
	}
	set := func(field string, values []string) { add(field, slices.Sorted(slices.Values(values))...) }
	unlessUsual := func(field string, isUsual bool, value string) {
		if !isUsual {
			add(field, value)
		}
	}
	if address, query, _ := strings.Cut(s.URL, "?"); query != "" {
		add("url", address+"?"+hide(query))
	} else {
		add("url", address)
	}
	set("headers", hidden(s.Headers, ": ", hide))
	if s.Token.Source.Kind == FromEnv {
		add("api_key_env", s.Token.Name)
	} else {
		add("api_key_secret", s.Token.Name)
	}
	add("api_key_header", s.TokenHeader)
	add("api_key_format", s.TokenFormat)

	add("command", s.Command...)
	add("cwd", s.Cwd)
	add("image", s.Image)
	set("env", hidden(s.Env, "=", hide))
	set("secrets", s.writtenSecrets())
	unlessUsual("workspace", s.URL != "", s.Workspace.String())
	unlessUsual("git", s.URL != "" || s.Git == WriteAccess, s.Git.String())
	set("readable", s.Readable)
	set("writable", s.Writable)
	set("hosts", s.Hosts)

	add("prompt", s.Prompt)
	set("disabled_tools", s.DisabledTools)
	unlessUsual("disabled", !s.Disabled, "true")
	unlessUsual("sampling_enabled", s.Sampling, "false")
	unlessUsual("startup_timeout_sec", s.StartTimeout == 0, fmt.Sprint(s.StartTimeout.Seconds()))
	unlessUsual("tool_timeout_sec", s.CallTimeout == 0, fmt.Sprint(s.CallTimeout.Seconds()))
	return all
}

// hidden shows the variables that decide which code runs, since a person must see what they approve.
// Those hold no token, unless it is in a URL.
func hidden(pairs []string, separator string, hide func(string) string) []string {
	out := slices.Clone(pairs)
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, separator)
		if parsedDefault.CheckSecretName(name) == nil || strings.HasPrefix(name, "GIT_CONFIG") || strings.ContainsAny(value, "@?") || separator != "=" {
			out[i] = name + separator + hide(value)
		}
	}
	return out
}

func (s *Server) writtenSecrets() (written []string) {
	for _, secret := range s.Secrets {
		name := secret.Name
		if variable := cmp.Or(secret.Variable, name); variable != name {
			name = variable + "=" + name
		}
		for _, host := range secret.Hosts {
			written = append(written, name+"@"+host)
		}
		if len(secret.Hosts) == 0 {
			written = append(written, name)
		}
	}
	return written
}

// lines keeps a list on one line, since the order of arguments matters.
func (s *Server) lines() (out []string) {
	for _, setting := range s.settings(digest) {
		values := setting.Values.Values()
		for i, value := range values {
			values[i] = strconv.Quote(value)
		}
		out = append(out, setting.Key+" = "+strings.Join(values, ", "))
	}
	return out
}

// digest stands for a value in lines that are shown and stored.
func digest(value string) string { return fmt.Sprintf("sha256 %x", sha256.Sum256([]byte(value))) }
