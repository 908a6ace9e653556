package limits

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	second = 1000
	// largest keeps sums and multiples of a value from overflowing.
	largest = 1 << 53
)

// A unit has its usual spelling first.
type unit struct {
	factor    int64
	spellings string
}

// A measure is how the values of a kind are written.
type measure struct {
	units       []unit // largest first
	least, most int64
	example     string
}

// Sizes count in 1024s however they are spelled, as they do for Docker and systemd.
var (
	sizeUnits = []unit{
		{1 << 40, "TiB t tb ti"}, {1 << 30, "GiB g gb gi"}, {1 << 20, "MiB m mb mi"}, {1 << 10, "KiB k kb ki"}, {1, "B byte bytes"},
	}
	timeUnits = []unit{
		{24 * 3600 * second, "d day days"}, {3600 * second, "h hr hrs hour hours"}, {60 * second, "m min mins minute minutes"},
		{second, "s sec secs second seconds"}, {1, "ms"},
	}
)

func (k Kind) measure() measure {
	const mostTasks, century = 1 << 22, 36500 * 24 * 3600 * second
	switch k {
	case Memory:
		return measure{sizeUnits, 1 << 20, largest, `a size with its unit, such as "512MiB" or "4GB"`}
	case FileSize:
		return measure{sizeUnits, 1, largest, `a size with its unit, such as "512MiB" or "4GB"`}
	case Processes:
		return measure{nil, 1, mostTasks, "a whole number, such as 512"}
	case CPUs:
		return measure{nil, 10, 1 << 24, "a number of processors, such as 2 or 0.5"}
	default:
		return measure{timeUnits, 1, century, `a duration, such as "90s", "10m" or "1h30m"`}
	}
}

// Parse reads a value as people write it.
func (k Kind) Parse(written string) (int64, error) {
	text, m := strings.ToLower(strings.TrimSpace(written)), k.measure()
	if slices.Contains([]string{"unlimited", "none", "max", "infinity"}, text) {
		return Unlimited, nil
	}
	value, ok := k.amount(text)
	switch {
	case ok && value == 0:
		return 0, errors.New(`zero would let nothing run; for no limit write "unlimited"`)
	case !ok:
		return 0, fmt.Errorf(`expected %s, or "unlimited"`, m.example)
	case value < float64(m.least) || value > float64(m.most):
		return 0, fmt.Errorf(`expected from %s to %s, or "unlimited"`, k.Format(m.least), k.Format(m.most))
	}
	return int64(math.Round(value)), nil
}

func (k Kind) amount(text string) (total float64, ok bool) {
	number, rest, ok := cutNumber(text)
	switch isTime := k == Time || k == CPUTime; {
	case !ok, rest == "" && number == 0:
		return 0, ok
	case k == Processes:
		return number, rest == "" && number == math.Trunc(number)
	case k == CPUs, isTime && rest == "":
		return number * 1000, rest == ""
	}
	units := k.measure().units
	for {
		after := strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz")
		name := rest[:len(rest)-len(after)]
		i := slices.IndexFunc(units, func(u unit) bool { return slices.Contains(strings.Fields(strings.ToLower(u.spellings)), name) })
		if i < 0 {
			return 0, false
		}
		if total, units = total+number*float64(units[i].factor), units[i+1:]; after == "" {
			return total, true
		}
		if number, rest, ok = cutNumber(strings.TrimSpace(after)); !ok {
			return 0, false
		}
	}
}

func cutNumber(text string) (number float64, rest string, ok bool) {
	rest = strings.TrimLeft(text, "0123456789._")
	number, err := strconv.ParseFloat(text[:len(text)-len(rest)], 64)
	return number, strings.TrimSpace(rest), err == nil
}

// Format writes a value so that Parse reads it back.
func (k Kind) Format(value int64) string {
	if value == Unlimited {
		return "unlimited"
	}
	if k == CPUs {
		return strconv.FormatFloat(float64(value)/1000, 'f', -1, 64)
	}
	for _, u := range k.measure().units {
		if value%u.factor == 0 {
			name, _, _ := strings.Cut(u.spellings, " ")
			return strconv.FormatInt(value/u.factor, 10) + name
		}
	}
	return strconv.FormatInt(value, 10)
}
