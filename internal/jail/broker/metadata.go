package broker

import (
	"errors"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/sys"
)

// setTimes makes the handler of a call(Path, A: two times, Flags) whose times have
// seconds and, unless unit is zero, a second field that counts that many nanoseconds.
func setTimes(unit int64) func(*call) (result, error) {
	return func(c *call) (result, error) {
		var times []unix.Timespec
		var err error
		if address := c.args[filter.A]; address != 0 {
			times, err = c.readTimes(address, unit)
		}
		if err = errors.Join(err, c.confirm()); err != nil {
			return result{}, err
		}
		return result{}, c.guard.SetTimes(c.caller, c.from, times, c.int(filter.Flags))
	}
}

func (c *call) readTimes(address uint64, unit int64) ([]unix.Timespec, error) {
	if unit == 0 {
		var seconds [2]int64
		err := c.memory.read(address, sys.BytesOf(&seconds))
		return []unix.Timespec{{Sec: seconds[0]}, {Sec: seconds[1]}}, err
	}
	var times [2]unix.Timespec
	err := c.memory.read(address, sys.BytesOf(&times))
	for i := range times {
		if unit > 1 && uint64(times[i].Nsec) >= uint64(1e9/unit) {
			return nil, unix.EINVAL
		}
		times[i].Nsec *= unit
	}
	return times[:], err
}

// attributeName copies A.
func (c *call) attributeName() (string, error) {
	const maxName = 256
	name, err := c.memory.text(c.args[filter.A], c.buffer[:maxName])
	if errors.Is(err, unix.ENAMETOOLONG) {
		return "", unix.ERANGE
	}
	return name, err
}

// removeAttribute is removexattr(Path, A: name).
func (c *call) removeAttribute() (result, error) {
	name, err := c.attributeName()
	if err = errors.Join(err, c.confirm()); err != nil {
		return result{}, err
	}
	return result{}, c.guard.RemoveAttribute(c.caller, c.from, c.int(filter.Flags), name)
}
