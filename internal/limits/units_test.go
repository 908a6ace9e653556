package limits

import "testing"

func TestParse(t *testing.T) {
	const refused = -1
	for kind, cases := range map[Kind]map[string]int64{
		Memory: {
			"512M": 512 << 20, "512 mb": 512 << 20, "512Mi": 512 << 20, " 1.5GiB ": 3 << 29, "2g": 2 << 30, "Unlimited": Unlimited,
			"4096": refused, "1k": refused, "": refused, "-1G": refused, "0": refused, "1,5G": refused, "G": refused, "1e3M": refused,
			"99999999T": refused, "50%": refused,
		},
		FileSize:  {"100 bytes": 100, "1KB": 1024, "1T": 1 << 40},
		Processes: {"512": 512, "1_000": 1000, "max": Unlimited, "1.5": refused, "4k": refused, "0": refused, "99999999": refused},
		CPUs:      {"2": 2000, "0.25": 250, "0.001": refused, "two": refused, "nan": refused, "inf": refused},
		Time: {
			"90": 90_000, "1h30m": 5_400_000, "1h 30 min": 5_400_000, "2 Hours": 7_200_000, "1d": 86_400_000, "250ms": 250, "0.5s": 500,
			"1m1h": refused, "1h30": refused, "5 GB": refused, "0s": refused,
		},
	} {
		for written, want := range cases {
			if got, err := kind.Parse(written); (err != nil) != (want == refused) || (err == nil && got != want) {
				t.Errorf("%s %q gives %d, %v; want %d", kind, written, got, err, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1.5GiB", "1h30m", "4096", "0.25", "none", "1023 b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		for _, kind := range Kinds {
			value, err := kind.Parse(written)
			if err != nil {
				continue
			}
			if again, err := kind.Parse(kind.Format(value)); value <= 0 || again != value {
				t.Fatalf("%s %q gives %d, and %q gives %d, %v", kind, written, value, kind.Format(value), again, err)
			}
		}
	})
}
