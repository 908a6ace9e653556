package main

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	seccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
)

var auditArch = map[filter.Arch]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// interpret runs the few classic BPF instructions that libseccomp emits.
func interpret(t *testing.T, program []byte, arch uint32, call int32, args [6]uint64) filter.Action {
	t.Helper()
	le := binary.LittleEndian
	data := le.AppendUint64(le.AppendUint32(le.AppendUint32(nil, uint32(call)), arch), 0)
	for _, arg := range args {
		data = le.AppendUint64(data, arg)
	}
	var a uint32
	for pc := 0; ; pc++ {
		in := program[8*pc:]
		k := le.Uint32(in[4:])
		jump := func(taken bool) {
			if taken {
				pc += int(in[2])
			} else {
				pc += int(in[3])
			}
		}
		switch le.Uint16(in) {
		case unix.BPF_LD | unix.BPF_W | unix.BPF_ABS:
			a = le.Uint32(data[k:])
		case unix.BPF_ALU | unix.BPF_AND:
			a &= k
		case unix.BPF_JMP | unix.BPF_JA:
			pc += int(k)
		case unix.BPF_JMP | unix.BPF_JEQ:
			jump(a == k)
		case unix.BPF_JMP | unix.BPF_JGT:
			jump(a > k)
		case unix.BPF_JMP | unix.BPF_JGE:
			jump(a >= k)
		case unix.BPF_RET:
			return filter.Action(k)
		default:
			t.Fatalf("unknown instruction %#x", le.Uint16(in))
		}
	}
}

func wanted(t *testing.T, rules []filter.Rule, fallback filter.Action, args [6]uint64) filter.Action {
	t.Helper()
	action, matches := fallback, 0
	for _, rule := range rules {
		holds := true
		for _, c := range rule.When {
			holds = holds && ((c.Mask != 0 && args[c.Arg]&c.Mask == c.Value) || (c.Mask == 0 && args[c.Arg] > c.Value))
		}
		if holds {
			action, matches = rule.Action, matches+1
		}
	}
	if matches > 1 {
		t.Fatalf("the rules for %s overlap at %x", rules[0].Syscall, args)
	}
	return action
}

// probes returns arguments on and around every value that the rules mention.
func probes(random *rand.Rand, rules []filter.Rule) [][6]uint64 {
	list := [][6]uint64{{}}
	for _, rule := range rules {
		for range 40 {
			var args [6]uint64
			for _, c := range rule.When {
				args[c.Arg] = c.Value + uint64(random.IntN(4)/3)
				if random.IntN(3) == 0 {
					args[c.Arg] ^= 1 << random.IntN(64)
				}
			}
			list = append(list, args)
		}
	}
	return list
}

// The embedded programs are compared by behaviour, since their bytes may differ
// between versions of libseccomp.
func TestEmbeddedFiltersDoWhatTheRulesSay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, arch := range filter.Arches {
		target, err := seccomp.GetArchFromString(string(arch))
		if err != nil {
			t.Fatal(err)
		}
		for _, program := range filter.Programs(arch) {
			bpf, err := filter.Compiled(arch, program.Name)
			if err != nil {
				t.Fatal(err)
			}
			rules := map[int32][]filter.Rule{}
			for _, rule := range program.Rules {
				if n, ok := number(target, rule.Syscall); ok {
					rules[n] = append(rules[n], rule)
				}
			}
			for call := range int32(600) {
				for _, args := range probes(random, rules[call]) {
					got, want := interpret(t, bpf, auditArch[arch], call, args), wanted(t, rules[call], program.Default, args)
					if got != want {
						t.Fatalf("%s %s: call %d%x gives %#x, want %#x; run make generate", arch, program.Name, call, args, got, want)
					}
				}
			}
			const x32 = 0x40000000
			if interpret(t, bpf, unix.AUDIT_ARCH_I386, 5, [6]uint64{}) != filter.Fail(unix.ENOSYS) ||
				(arch == "amd64" && interpret(t, bpf, auditArch[arch], x32|2, [6]uint64{}) != filter.Fail(unix.ENOSYS)) {
				t.Errorf("%s %s admits a foreign ABI", arch, program.Name)
			}
		}
	}
}

func TestEmbeddedNumbersAreCurrent(t *testing.T) {
	for _, arch := range filter.Arches {
		files, err := compileAll(arch)
		if err != nil {
			t.Fatal(err)
		}
		if embedded, _ := filter.Compiled(arch, filter.NumbersName); !bytes.Equal(embedded, files[filter.NumbersName]) {
			t.Errorf("%s: the call numbers are stale; run make generate", arch)
		}
	}
}

func TestTheFloorAllowsEveryTrappedCall(t *testing.T) {
	allowed := map[string]bool{}
	for _, rule := range filter.Programs("amd64")[0].Rules {
		allowed[rule.Syscall] = allowed[rule.Syscall] || rule.Action == filter.Allow
	}
	for _, trap := range filter.Traps {
		if !allowed[trap.Syscall] {
			t.Errorf("%s would never reach the broker", trap.Syscall)
		}
	}
	for _, name := range []string{"io_uring_setup", "clone3", "keyctl", "add_key", "mount", "bpf", "setns"} {
		if allowed[name] {
			t.Errorf("%s is allowed", name)
		}
	}
}
