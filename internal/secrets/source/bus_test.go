package source

import "testing"

func TestParseBus(t *testing.T) {
	for addresses, want := range map[string]Bus{
		"unix:path=/a/bus,guid=12":             "/a/bus",
		"unix:guid=12,abstract=/tmp/x":         "@/tmp/x",
		"unixexec:path=/bin/x;unix:path=/a%2c": "/a,",
		"unixexec:argv0=x,path=/bin/x":         "",
		"tcp:host=example.invalid,port=1":      "",
		"unix:path=relative":                   "",
		"unix:path=/a%2":                       "",
		"unix:path=/a%00":                      "",
	} {
		if got, err := parseBus(addresses); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q, %v", addresses, got, err)
		}
	}
}

func FuzzBusAddress(f *testing.F) {
	f.Add("unix:path=/a%3bunixexec:%20b")
	f.Add("unix:abstract=%ff")
	f.Fuzz(func(t *testing.T, addresses string) {
		if bus, err := parseBus(addresses); err == nil {
			if again, err := parseBus(bus.Address()); again != bus {
				t.Errorf("%q became %q, %v", bus, again, err)
			}
		}
	})
}
