"""What only a jail on the host's network could get wrong. The first argument is a case, the rest start a jail, or nothing."""
import os, select, socket, subprocess, sys, time

case, start = sys.argv[1], sys.argv[2:]
PORT = int(open("port").read())  # no other process takes it while it is unbound


def inside(script, *flags):
    """Starts a script that talks over its standard streams."""
    prefix = start and start[:-1] + list(flags) + start[-1:]
    return subprocess.Popen(prefix + ["python3", "-uc", "import os, socket, sys\n" + script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


def is_called(server, seconds=0):
    return bool(select.select([server], [], [], seconds)[0])


def taken_over(waits):
    jail = inside("""
server = socket.create_server(("127.0.0.1", %d), backlog=0); at = server.getsockname()
first, second = socket.create_connection(at), socket.socket()
second.setblocking(False)
if %r: second.connect_ex(at)  # the queue is full, so the kernel will try again
server.close(); print(at[1]); input()
second.connect_ex(at); print(); input()""" % (PORT, waits))
    port = int(jail.stdout.readline())
    time.sleep(0.3)
    service = socket.create_server(("127.0.0.1", port))
    print(file=jail.stdin)
    jail.stdout.readline()
    called = is_called(service, 4 if waits else 0)
    jail.communicate("\n")
    return called


def joins_group():
    service = socket.create_server(("127.0.0.1", 0), reuse_port=True)
    return inside("socket.create_server(%r, reuse_port=True)" % (service.getsockname(),)).wait() == 0


def joined_later():
    jail = inside("""
server = socket.create_server(("127.0.0.1", 0), reuse_port=True); print(server.getsockname()[1]); input()
for _ in range(40): socket.socket().connect_ex(server.getsockname())""")
    service = socket.create_server(("127.0.0.1", int(jail.stdout.readline())), reuse_port=True)
    jail.communicate("\n")
    return is_called(service)


def poses_as_service():
    name = "\0" + os.environ["TOP"]
    jail = inside("server = socket.create_server(%r, family=socket.AF_UNIX); print(); input()" % name)
    jail.stdout.readline()
    answered = socket.socket(socket.AF_UNIX).connect_ex(name) == 0
    jail.communicate("\n")
    return answered


def takes_allowed_port():
    return inside("socket.create_server(('0.0.0.0', %d))" % PORT, "--allow-host", "127.0.0.1:%d" % PORT).wait() == 0


def takes_upstream_port():
    at = "127.0.0.1", PORT
    os.environ["HTTPS_PROXY"] = "http://me:made-up@%s:%d" % at
    return inside("socket.create_server(%r)" % (at,)).wait() == 0


def other_jail():
    jail = inside("server = socket.create_server(('127.0.0.1', 0)); print(server.getsockname()[1]); input()")
    status = inside("socket.create_connection(('127.0.0.1', %s))" % jail.stdout.readline()).wait()
    jail.communicate("\n")
    return status == 0


def hears_udp():
    jail = inside("""
server = socket.socket(type=socket.SOCK_DGRAM); server.settimeout(1)
try: server.sendto(b"", server.getsockname()[:1] + (0,))
except OSError: pass  # it has a port now
print(server.getsockname()[1]); input(); server.recv(1)""")
    port = int(jail.stdout.readline())
    if port:
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", port))
    jail.communicate("\n")
    return jail.returncode == 0


def lists_sockets():
    return inside("socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 4)").wait() == 0  # NETLINK_SOCK_DIAG


cases = {"closed_port": lambda: taken_over(False), "waiting_client": lambda: taken_over(True)}
print("succeeded" if (cases.get(case) or globals()[case])() else "failed")
