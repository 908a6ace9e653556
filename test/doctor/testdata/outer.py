"""Stands for a host that answers some system calls in the kernel's place. Usage: outer.py FAULT[,FAULT] COMMAND..."""
import ctypes, errno, os, platform, struct, sys

clone, seccomp, kill = {"x86_64": (56, 317, 62), "aarch64": (220, 277, 129)}[platform.machine()]
# A call, an argument and bits in it, and the answer.
faults = {
    "no-namespaces": (clone, 0, 0x10000000, errno.EPERM),
    "no-landlock": (444, 2, 1, errno.ENOSYS),
    "no-allowlist": (seccomp, 1, 1, 0),  # it only seems to load
    "no-signals": (kill, 1, 16, errno.EPERM),  # SIGWINCH among them, but not SIGKILL
}
LOAD, IF_EQUAL, IF_SET, RETURN, ERRNO, ALLOW = 0x20, 0x15, 0x45, 0x06, 0x50000, 0x7FFF0000
steps = []
for call, argument, bits, answer in map(faults.get, sys.argv[1].split(",")):
    steps += [(LOAD, 0, 0, 0), (IF_EQUAL, 0, 3, call), (LOAD, 0, 0, 16 + 8 * argument), (IF_SET, 0, 1, bits), (RETURN, 0, 0, ERRNO | answer)]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execvp(sys.argv[2], sys.argv[2:])
