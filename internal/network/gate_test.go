package network

import (
	"net/netip"
	"testing"

	"supervisor/internal/hostrule"
	"supervisor/internal/policy"
)

func TestAYesToARefusalLetsTheConnectionThrough(t *testing.T) {
	for _, c := range []struct{ host, address, asked string }{
		{"a.test", "", "a.test:7"},
		{"0.0.0.0", "", "127.0.0.1:7"},
		{"::", "", "127.0.0.1:7"},
		{"a.test", "10.0.0.1", "10.0.0.1:7"},
		{"a.test", "0.0.0.0", "127.0.0.1:7"},
	} {
		address, _ := netip.ParseAddr(c.address)
		permit := &Permit{Target: hostrule.Target{Host: c.host, Port: 7}, Address: address.AsSlice()}
		refusal, _ := Judge(hostrule.Rules{}, permit)
		if refusal == nil || refusal.Path != c.asked {
			t.Fatalf("%+v: %+v", c, refusal)
		}
		granted := WithGrants(hostrule.Rules{}, []policy.Grant{{Kind: policy.GrantHost, Target: refusal.Path}})
		if refusal, _ = Judge(granted, permit); refusal != nil {
			t.Errorf("%+v: after a yes: %+v", c, refusal)
		}
		granted.Deny = []hostrule.Rule{{Target: permit.Target}}
		if refusal, _ = Judge(granted, permit); refusal == nil {
			t.Errorf("%+v: a grant beats a deny rule", c)
		}
	}
}
