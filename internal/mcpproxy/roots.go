package mcpproxy

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// rootsWait is how long a client gets to name its roots, which takes no person.
const rootsWait = 10 * time.Second

// roots returns the folders that both the client's answer and the server's jail have, or if there are none the jail's.
// So a server never learns of a folder that it cannot open. The answer may be nil.
func (s *server) roots(answer Object) Object {
	var shared []string
	for _, root := range Elements(answer.Get("roots")) {
		uri, err := url.Parse(ObjectOf(root).Text("uri"))
		if err != nil || uri.Scheme != "file" || uri.Host != "" && uri.Host != "localhost" || !path.IsAbs(uri.Path) {
			continue
		}
		theirs := path.Clean(uri.Path)
		for _, ours := range s.Roots {
			if holds(ours, theirs) {
				shared = append(shared, theirs)
			} else if holds(theirs, ours) {
				shared = append(shared, ours)
			}
		}
	}
	if shared == nil {
		shared = s.Roots
	}
	var roots []jsontext.Value
	told := map[string]bool{}
	for _, root := range shared {
		if !told[root] {
			told[root] = true
			roots = append(roots, Object{{"uri", Quote((&url.URL{Scheme: "file", Path: root}).String())}, {"name", Quote(path.Base(root))}}.JSON())
		}
	}
	return Object{{"roots", Array(roots...)}}
}

func holds(folder, inner string) bool {
	return strings.HasPrefix(inner+"/", strings.TrimSuffix(folder, "/")+"/")
}

// unasked returns the answers that a client sends with its first request, less any that names roots.
func unasked(params Object) Object {
	responses := params.Object("inputResponses")
	if responses == nil {
		return params.only("inputResponses")
	}
	return Object{{"inputResponses", slices.DeleteFunc(responses, func(m Member) bool { return ObjectOf(m.Value).Get("roots") != nil }).JSON()}}
}
