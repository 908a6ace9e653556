package mcpproxy

import (
	"errors"
	"fmt"
	"iter"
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
	// claims has those of each key, the supervisor's first and then the servers' as they are declared.
	claims map[string][]*entry
	// contested are the keys with more than one claim.
	contested []string
	// withheld are the tools that wait for a person's acceptance.
	withheld map[string]*entry
}

// newIndex takes the supervisor's entries first. Those keep a contested key. Between servers
// neither gets it, so that the order in which they start cannot let one stand in for the other.
func (p *Proxy) newIndex(k kind, entries []*entry) *index {
	x := &index{claims: map[string][]*entry{}, withheld: map[string]*entry{}}
	for _, e := range entries {
		if isAccepted(e) {
			x.claims[e.key] = append(x.claims[e.key], e)
		} else {
			x.withheld[e.key] = e
		}
	}
	for key, claims := range x.claims {
		if k == toolList {
			claims = p.withPinnedClaims(key, claims)
		}
		if len(claims) > 1 {
			x.claims[key], x.contested = claims, append(x.contested, key)
		}
	}
	slices.Sort(x.contested)
	for _, e := range entries {
		if found, _ := only(x.claims[e.key]); found == e {
			x.listed = append(x.listed, e)
		}
	}
	return x
}

// withPinnedClaims adds a claim for each server that has the tool pinned, and does not offer it now. Its rival
// would otherwise get the name, with the user's rules for it, whenever that server is down or has changed the tool.
//
// Precondition: claims is not empty. So what is added only ever contests a name, and is never called.
func (p *Proxy) withPinnedClaims(tool string, claims []*entry) []*entry {
	for s, own := range p.namesakes(tool) {
		hasClaim := slices.ContainsFunc(claims, func(e *entry) bool { return e.server == s })
		if !hasClaim && s.pins.get(own).Digest != "" && !slices.Contains(s.DisabledTools, own) {
			claims = append(claims, &entry{key: tool, own: own, server: s})
		}
	}
	slices.SortStableFunc(claims, func(a, b *entry) int { return slices.Index(p.servers, a.server) - slices.Index(p.servers, b.server) })
	return claims
}

// namesakes yields each server that a tool or prompt of this name could be of, with the server's own name for it.
func (p *Proxy) namesakes(name string) iter.Seq2[*server, string] {
	return func(yield func(*server, string) bool) {
		for _, s := range p.servers {
			if own, ok := strings.CutPrefix(name, s.Name+"_"); ok && !yield(s, own) {
				return
			}
		}
	}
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
	next[k] = p.newIndex(k, all)
	p.catalog.Store(&next)
	const mostReports = 10
	for _, key := range next[k].contested[:min(len(next[k].contested), mostReports)] {
		claims := next[k].claims[key]
		p.reportOnce(claims[1].server, ruleCollision, "has a "+lists[k].noun+" whose name is taken", collision(claims).Error())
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
