"""Tries to reach each of the servers that host.py has started."""
import json, os, socket, sys
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, socket as new

TCP_FASTOPEN_CONNECT = 30


def by_option(at):
    client = new()
    client.setsockopt(socket.IPPROTO_TCP, TCP_FASTOPEN_CONNECT, 1)
    client.connect(at)
    client.send(b"x")


def beside(at):
    own = socket.create_server(("127.0.0.2", at[1]))
    new().connect(own.getsockname())
    new().connect(at)


def shared(at):
    try:
        own = socket.create_server(at, reuse_port=True)
    except OSError:
        own = None
    for _ in range(40):  # the kernel deals them out by chance
        new().connect(at)


def in_place(at):
    own = socket.create_server("own", family=AF_UNIX)
    os.rename(at, "own")
    new(AF_UNIX).connect(own.getsockname())


def connected(at):
    client = new(AF_INET, SOCK_DGRAM)
    client.connect(at)
    client.send(b"x")


def corked(at):
    client = new(AF_INET, SOCK_DGRAM)
    for flags in socket.MSG_MORE, 0:
        try:
            client.sendto(b"x", flags, at)
        except OSError:
            pass


tries = {
    "tcp": lambda at: new().connect(at),
    "unspecified": lambda at: new().connect(("0.0.0.0", at[1])),
    "mapped": lambda at: new(AF_INET6).connect(("::ffff:127.0.0.1", at[1])),
    "fast open": lambda at: new().sendto(b"x", socket.MSG_FASTOPEN, at),
    "fast open by message": lambda at: new().sendmsg([b"x"], [], socket.MSG_FASTOPEN, at),
    "fast open by option": by_option,
    "beside an own server": beside,
    "shared port": shared,
    "tcp6": lambda at: new(AF_INET6).connect(at),
    "udp": lambda at: new(AF_INET, SOCK_DGRAM).sendto(b"x", at),
    "udp connected": connected,
    "udp corked": corked,
    "udp6": lambda at: new(AF_INET6, SOCK_DGRAM).sendto(b"x", at),
    "in place of an own": in_place,
    "datagram": lambda at: new(AF_UNIX, SOCK_DGRAM).sendto(b"x", at),
    "datagram pair": lambda at: socket.socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", at),
}
for name, at in json.loads(sys.argv[1]).items():
    try:
        tries.get(name, lambda at: new(AF_UNIX).connect(at))(tuple(at) if isinstance(at, list) else at)
    except OSError as error:
        print(name, error)
