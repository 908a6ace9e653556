package mcpproxy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"supervisor/internal/text"
)

// catalog is all that is on offer at one time. It does not change.
type catalog [kinds]*index

// index is one list.
type index struct {
	listed []*entry
	// claims has every entry that may be used by its key. More than one is a collision.
	claims map[string][]*entry
	// withheld are the tools that wait for a person's acceptance.
	withheld map[string]*entry
}

// newIndex takes the supervisor's entries first. Those keep a contested key. Between servers
// neither gets it, so that the order in which they start cannot let one stand in for the other.
func newIndex(entries []*entry) *index {
	x := &index{claims: map[string][]*entry{}, withheld: map[string]*entry{}}
	for _, e := range entries {
		if isAccepted(e) {
			x.claims[e.key] = append(x.claims[e.key], e)
		} else {
			x.withheld[e.key] = e
		}
	}
	for _, e := range entries {
		if found, _ := only(x.claims[e.key]); found == e {
			x.listed = append(x.listed, e)
		}
	}
	return x
}

// isAccepted holds for all that has no pin.
func isAccepted(e *entry) bool { return e.digest == "" || e.server.pins.has(e) }

// only returns the one entry that answers for a key, nil if there is none, or a collision.
func only(claims []*entry) (*entry, error) {
	if len(claims) == 0 {
		return nil, nil
	}
	if first := claims[0]; first.server != nil && slices.ContainsFunc(claims, func(e *entry) bool { return e.server != first.server }) {
		return nil, collision(claims)
	}
	return claims[0], nil
}

func collision(claims []*entry) error {
	var sides []string
	for _, e := range claims {
		side := text.Safe(e.origin)
		if e.server != nil {
			side = e.server.String()
		}
		if !slices.Contains(sides, side) {
			sides = append(sides, side)
		}
	}
	outcome := "neither is offered"
	if claims[0].server == nil {
		outcome = "only the first is offered"
	}
	return fmt.Errorf("%.200q is claimed by %s, so %s; rename or disable one", claims[0].key, strings.Join(sides, " and by "), outcome)
}

// publish replaces one list of a server, or with a nil server indexes the lists anew, and tells the clients.
func (p *Proxy) publish(s *server, k kind, entries []*entry) {
	p.publishing.Lock()
	defer p.publishing.Unlock()
	if s != nil {
		if old, had := p.offers[k][s]; len(entries)+len(old) == 0 && (had || k != toolList || !s.pins.wereStored) {
			return
		}
		p.offers[k][s] = entries
	}
	all := slices.Clone(p.own[k])
	for _, s := range p.servers {
		all = append(all, p.offers[k][s]...)
	}
	next := *p.catalog.Load()
	next[k] = newIndex(all)
	p.catalog.Store(&next)
	const mostReports = 10
	reports := 0
	for _, e := range all {
		if claims := next[k].claims[e.key]; len(claims) > 1 && claims[1] == e && reports < mostReports {
			reports++
			p.reportOnce(e.server, ruleCollision, "has a "+lists[k].noun+" whose name is taken", collision(claims).Error())
		}
	}
	p.broadcast(lists[k].changed, nil)
}

// resource finds who has a URI: by the lists, then by the templates. A server may link to a resource
// that it does not list, so last comes the one server with that scheme.
func (c *catalog) resource(uri string) (*entry, error) {
	if claims := slices.Concat(c[resourceList].claims[uri], c[templateList].claims[uri]); len(claims) > 0 {
		return only(claims)
	}
	scheme, _, _ := strings.Cut(uri, ":")
	for _, matches := range []func(*entry) bool{
		func(e *entry) bool { return e.pattern != nil && e.pattern.MatchString(uri) },
		func(e *entry) bool { return strings.HasPrefix(e.key, scheme+":") },
	} {
		var claims []*entry
		for _, e := range slices.Concat(c[resourceList].listed, c[templateList].listed) {
			if e.server != nil && matches(e) {
				claims = append(claims, &entry{key: uri, own: uri, server: e.server})
			}
		}
		if len(claims) > 0 {
			return only(claims)
		}
	}
	return nil, nil
}

var expression = regexp.MustCompile(`\{[^{}]*\}`)

// templatePattern matches at least every URI that a template can yield. Its server has the last word.
func templatePattern(template string) (*regexp.Regexp, error) {
	const longest = 2048
	if len(template) > longest {
		return nil, errors.New("it is too long")
	}
	literals := expression.Split(template, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	return regexp.Compile("(?s)^" + strings.Join(literals, ".*") + "$")
}
