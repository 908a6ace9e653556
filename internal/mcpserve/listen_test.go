package mcpserve

import "testing"

func TestParseAddressTakesOnlyLoopback(t *testing.T) {
	for text, want := range map[string]string{
		"8000": "127.0.0.1:8000", "localhost:1": "127.0.0.1:1", "127.0.0.2:0": "127.0.0.2:0", "[::1]:80": "[::1]:80",
		":8000": "", "0.0.0.0:80": "", "[::]:80": "", "192.0.2.1:80": "", "example.invalid:80": "", "localhost": "", "65536": "", "unix:": "",
	} {
		if got, err := ParseAddress(text); (err != nil) != (want == "") || err == nil && got.port.String() != want {
			t.Errorf("%s gave %v, %v; want %q", text, got, err, want)
		}
	}
}
