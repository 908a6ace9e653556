"""Starts a server of each kind on the host, runs its arguments with tries.py, and prints those that were reached."""
import json, os, select, socket, subprocess, sys
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM

top, servers = os.environ["TOP"], {}


def serve(name, family, address, kind=SOCK_STREAM, shares=False):
    server = servers[name] = socket.socket(family, kind)
    if shares:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    server.bind(address)
    if kind == SOCK_STREAM:
        server.listen()


for name in "tcp", "unspecified", "mapped", "fast open", "fast open by message", "fast open by option", "beside an own server":
    serve(name, AF_INET, ("127.0.0.1", 0))
serve("shared port", AF_INET, ("127.0.0.1", 0), shares=True)
serve("tcp6", AF_INET6, ("::1", 0))
serve("udp", AF_INET, ("127.0.0.1", 0), SOCK_DGRAM)
serve("udp connected", AF_INET, ("127.0.0.1", 0), SOCK_DGRAM)
serve("udp corked", AF_INET, ("127.0.0.1", 0), SOCK_DGRAM)
serve("udp6", AF_INET6, ("::1", 0), SOCK_DGRAM)
serve("abstract", AF_UNIX, "\0" + top)
serve("outside", AF_UNIX, top + "/elsewhere/s")
for name in "workspace", "in place of an own":
    serve(name, AF_UNIX, top + "/work/" + name)
for name in "datagram", "datagram pair":
    serve(name, AF_UNIX, "\0" + top + name, SOCK_DGRAM)

addresses = {name: server.getsockname() for name, server in servers.items()}
subprocess.run(sys.argv[1:] + ["python3", "tries.py", json.dumps(addresses, default=bytes.decode)], check=True)
reached = [name for name, server in servers.items() if select.select([server], [], [], 0)[0]]
print("reached %d of %d: %s" % (len(reached), len(servers), reached))
print("missed:", sorted(set(servers) - set(reached)))
