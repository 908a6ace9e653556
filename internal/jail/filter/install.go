package filter

import (
	"embed"
	"encoding/binary"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

//go:embed bpf
var compiled embed.FS

// NumbersName is the compiled file that holds, for each of Traps in order, its
// call number as two little-endian bytes, or NoNumber.
const NumbersName = "numbers"

// NoNumber marks a call that a processor lacks.
const NoNumber = 0xffff

// FileName is where the generator puts a compiled file.
func FileName(arch Arch, name string) string { return "bpf/" + string(arch) + "-" + name + ".bin" }

// Compiled returns an embedded file.
func Compiled(arch Arch, name string) ([]byte, error) {
	data, err := compiled.ReadFile(FileName(arch, name))
	if err != nil {
		return nil, fmt.Errorf("no seccomp filter is built for %s: %w", arch, err)
	}
	return data, nil
}

// TrapsByNumber maps this processor's call numbers to the Traps of a variant.
func TrapsByNumber(variant Variant) (map[int32]*Trap, error) {
	numbers, err := Compiled(Arch(runtime.GOARCH), NumbersName)
	if err != nil {
		return nil, err
	}
	traps := make(map[int32]*Trap, len(Traps))
	for i := range Traps {
		if number := binary.LittleEndian.Uint16(numbers[2*i:]); number != NoNumber && Traps[i].isIn(variant) {
			traps[int32(number)] = &Traps[i]
		}
	}
	return traps, nil
}

// InstallFloor puts every thread of the process under the allowlist. They all
// inherit the calling thread's no_new_privs.
func InstallFloor() error {
	_, err := install(floorName, unix.SECCOMP_FILTER_FLAG_TSYNC|unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH)
	return err
}

// InstallTraps puts the calling thread, and so its children, under the trap
// filter and returns the listener. Once the broker has received a call, only a
// fatal signal interrupts it, so that no operation is done twice.
func InstallTraps(variant Variant) (int, error) {
	return install(trapName(variant), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
}

func install(name string, flags uintptr) (int, error) {
	data, err := Compiled(Arch(runtime.GOARCH), name)
	if err != nil {
		return -1, err
	}
	program := unix.SockFprog{
		Len:    uint16(len(data) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&data[0])),
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}
