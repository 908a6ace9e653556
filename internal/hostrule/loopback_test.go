package hostrule

import "testing"

func TestIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "LocalHost": true, "127.0.0.2": true, "::1": true,
		"localhost.": false, "a.localhost": false, "0.0.0.0": false, "127.1": false, "": false,
	} {
		if IsLoopback(host) != want {
			t.Errorf("%q: want %t", host, want)
		}
	}
}
