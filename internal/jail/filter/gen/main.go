// Command gen compiles the seccomp rules with libseccomp, so that the supervisor
// itself needs no cgo. "go generate" runs it in the filter package's folder.
package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"

	seccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
)

func main() {
	if err := writeAll(); err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func writeAll() error {
	for _, arch := range filter.Arches {
		files, err := compileAll(arch)
		if err != nil {
			return err
		}
		for name, data := range files {
			if err := os.WriteFile(filter.FileName(arch, name), data, 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

func compileAll(arch filter.Arch) (map[string][]byte, error) {
	target, err := seccomp.GetArchFromString(string(arch))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, program := range filter.Programs(arch) {
		if files[program.Name], err = compile(target, program); err != nil {
			return nil, fmt.Errorf("%s for %s: %w", program.Name, arch, err)
		}
	}
	for _, trap := range filter.Traps {
		n, ok := number(target, trap.Syscall)
		if !ok {
			n = filter.NoNumber
		}
		files[filter.NumbersName] = binary.LittleEndian.AppendUint16(files[filter.NumbersName], uint16(n))
	}
	return files, nil
}

// number reports false for a call that the processor lacks.
func number(arch seccomp.ScmpArch, name string) (int32, bool) {
	n, err := seccomp.GetSyscallFromNameByArch(name, arch)
	return int32(n), err == nil && n >= 0
}

func compile(arch seccomp.ScmpArch, program filter.Program) ([]byte, error) {
	f, err := newFilter(arch, program.Default)
	if err != nil {
		return nil, err
	}
	defer f.Release()
	for _, rule := range program.Rules {
		if err := addRule(f, arch, rule); err != nil {
			return nil, fmt.Errorf("%s: %w", rule.Syscall, err)
		}
	}
	fd, err := unix.MemfdCreate("bpf", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	out := os.NewFile(uintptr(fd), "bpf")
	defer out.Close()
	if err := f.ExportBPF(out); err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(out, 0, unix.BPF_MAXINSNS*unix.SizeofSockFilter))
}

func newFilter(arch seccomp.ScmpArch, fallback filter.Action) (*seccomp.ScmpFilter, error) {
	f, err := seccomp.NewFilter(action(fallback))
	if err != nil {
		return nil, err
	}
	if err := f.RemoveArch(seccomp.ArchNative); err != nil {
		return nil, err
	}
	if err := f.AddArch(arch); err != nil {
		return nil, err
	}
	if err := f.SetBadArchAction(action(filter.Fail(unix.ENOSYS))); err != nil {
		return nil, err
	}
	// The kernel runs a new filter once for every call number, so a binary tree
	// also loads several times faster than a list.
	const binaryTree = 2
	return f, f.SetOptimize(binaryTree)
}

func addRule(f *seccomp.ScmpFilter, arch seccomp.ScmpArch, rule filter.Rule) error {
	call, err := seccomp.GetSyscallFromName(rule.Syscall)
	if err != nil {
		return err
	}
	if _, ok := number(arch, rule.Syscall); !ok {
		return nil
	}
	var conditions []seccomp.ScmpCondition
	for _, c := range rule.When {
		condition, err := seccomp.MakeCondition(c.Arg, seccomp.CompareMaskedEqual, c.Mask, c.Value)
		if c.Mask == 0 {
			condition, err = seccomp.MakeCondition(c.Arg, seccomp.CompareGreater, c.Value)
		}
		if err != nil {
			return err
		}
		conditions = append(conditions, condition)
	}
	if conditions == nil {
		return f.AddRule(call, action(rule.Action))
	}
	return f.AddRuleConditional(call, action(rule.Action), conditions)
}

func action(a filter.Action) seccomp.ScmpAction {
	switch a {
	case filter.Allow:
		return seccomp.ActAllow
	case filter.Notify:
		return seccomp.ActNotify
	}
	return seccomp.ActErrno.SetReturnCode(int16(a & unix.SECCOMP_RET_DATA))
}
