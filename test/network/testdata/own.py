"""What programs do with sockets among themselves. It works with and without a jail."""
import asyncio, errno, os, select, socket, tempfile, threading, time, unittest
from socket import AF_INET, AF_INET6, AF_UNIX, SOL_SOCKET

with open("port") as file:
    PORT = int(file.read())  # no other process takes it while it is unbound


class Own(unittest.TestCase):
    def new(self, *args):
        return self.keep(socket.socket(*args))

    def keep(self, each):
        self.addCleanup(each.close)
        return each

    def server(self, family, address, backlog=8):
        server = self.new(family)
        server.bind(address)
        server.listen(backlog)
        return server

    def talks(self, server, family, address, client=None):
        client = client or self.new(family)
        client.connect(address)
        far = self.keep(server.accept()[0])
        client.sendall(b"x")
        self.assertEqual(far.recv(1), b"x")
        client.close()
        self.assertEqual(far.recv(1), b"")

    def fails(self, code, call, *args):
        with self.assertRaises(OSError) as caught:
            call(*args)
        self.assertEqual(caught.exception.errno, code, caught.exception)

    def test_addresses(self):
        for bound, reached in ("127.0.0.1", ["127.0.0.1", "0.0.0.0"]), ("127.0.0.2", ["127.0.0.2"]), ("0.0.0.0", ["127.0.0.1", "127.1.2.3"]):
            server = self.server(AF_INET, (bound, 0))
            self.assertEqual(server.getsockname()[0], bound)
            for address in reached:
                self.talks(server, AF_INET, (address, server.getsockname()[1]))

    def test_ipv6(self):
        server = self.server(AF_INET6, ("::1", PORT))
        self.talks(server, AF_INET6, server.getsockname())
        self.fails(errno.ECONNREFUSED, self.new().connect, ("127.0.0.1", server.getsockname()[1]))
        both = self.server(AF_INET6, ("::", 0))
        for family, address in (AF_INET, "127.0.0.1"), (AF_INET6, "::1"), (AF_INET6, "::ffff:127.0.0.1"):
            self.talks(both, family, (address, both.getsockname()[1]))

    def test_listen_without_bind_and_twice(self):
        server = self.new()
        server.listen()
        server.listen(5)
        self.talks(server, AF_INET, ("127.0.0.1", server.getsockname()[1]))

    def test_a_port_that_was_probed_or_served_is_free_at_once(self):
        for listens in (False, True) * 20:
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", PORT))
                address = probe.getsockname()
                if listens:
                    probe.listen()
                self.fails(errno.EADDRINUSE, self.new().bind, address)
            self.server(AF_INET, address).close()

    def test_connect_without_blocking_keeps_options_and_epoll(self):
        server, client, poller = self.server(AF_INET, ("127.0.0.1", 0)), self.new(), self.keep(select.epoll())
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.setblocking(False)
        poller.register(client, select.EPOLLOUT)
        self.assertIn(client.connect_ex(server.getsockname()), (0, errno.EINPROGRESS))
        self.assertEqual(poller.poll(30), [(client.fileno(), select.EPOLLOUT)])
        self.assertEqual(client.getsockopt(SOL_SOCKET, socket.SO_ERROR), 0)
        self.assertIn(client.connect_ex(server.getsockname()), (0, errno.EISCONN))
        self.assertTrue(client.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))

    def test_one_socket_tries_until_the_server_is_up(self):
        server, client = self.new(), self.new()
        server.bind(("127.0.0.1", 0))
        self.fails(errno.ECONNREFUSED, client.connect, server.getsockname())
        time.sleep(1)  # long enough to be taken for closed
        server.listen()
        self.talks(server, AF_INET, server.getsockname(), client)

    def test_a_client_waits_for_room(self):
        server = self.server(AF_INET, ("127.0.0.1", 0), backlog=0)
        self.new().connect(server.getsockname())
        threading.Timer(0.3, lambda: self.keep(server.accept()[0])).start()
        self.talks(server, AF_INET, server.getsockname())

    def test_workers_share_a_port(self):
        servers, address = [self.new(), self.new()], ("127.0.0.1", 0)
        for server in servers:
            server.setsockopt(SOL_SOCKET, socket.SO_REUSEPORT, 1)
            server.bind(address)
            server.listen()
            address = server.getsockname()
        self.new().connect(address)
        self.assertEqual(len(select.select(servers, [], [], 30)[0]), 1)

    def test_unix_names(self):
        with tempfile.TemporaryDirectory() as private:
            for path in private + "/s", "relative.sock", os.getcwd() + "/absolute.sock":
                mask = os.umask(0o077)
                server = self.server(AF_UNIX, path)
                os.umask(mask)
                self.assertEqual((server.getsockname(), os.stat(path).st_mode & 0o777), (path, 0o700))
                self.fails(errno.EADDRINUSE, self.new(AF_UNIX).bind, path)
                os.rename(path, path + "2")
                self.talks(server, AF_UNIX, path + "2")
                os.unlink(path + "2")
            folder = os.open(private, os.O_PATH)
            self.talks(self.server(AF_UNIX, "/proc/self/fd/%d/short" % folder), AF_UNIX, private + "/short")
        self.fails(errno.ENOENT, self.new(AF_UNIX).connect, "absent.sock")

    def test_abstract_names(self):
        for name in b"\0" + os.urandom(8), b"\0" + os.urandom(107), b"":
            server = self.server(AF_UNIX, name)
            self.talks(server, AF_UNIX, name or server.getsockname())
            self.talks(server, AF_UNIX, server.getsockname())

    def test_a_socket_is_passed_on_before_it_listens(self):
        for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM, socket.SOCK_SEQPACKET:
            here, there = socket.socketpair(AF_UNIX, kind)
            with here, there, socket.socket() as server:
                if os.fork() == 0:
                    passed = socket.socket(fileno=socket.recv_fds(there, 1, 1)[1][0])
                    time.sleep(0.7)
                    passed.listen()
                    there.send(b"y")
                    self.keep(passed.accept()[0]).send(b"z")
                    os._exit(0)
                server.bind(("127.0.0.1", 0))
                address = server.getsockname()
                socket.send_fds(here, [b"x"], [server.detach()])
                here.settimeout(30)
                self.assertEqual(here.recv(1), b"y")
                self.assertEqual(self.keep(socket.create_connection(address)).recv(1), b"z")
                os.wait()

    def test_many_at_once(self):
        async def main():
            async def echo(reader, writer):
                writer.write(await reader.read())
                writer.close()

            async def ask(port, word):
                reader, writer = await asyncio.open_connection("localhost", port)
                writer.write(word)
                writer.write_eof()
                self.assertEqual(await reader.read(), word)
                writer.close()

            async with await asyncio.start_server(echo, "127.0.0.1", 0, backlog=300) as server:
                await asyncio.gather(*(ask(server.sockets[0].getsockname()[1], b"%d" % i) for i in range(200)))

        asyncio.run(main())

    def test_many_come_and_go(self):
        lasting = self.server(AF_INET, ("127.0.0.1", 0))
        for _ in range(600):
            socket.socket().close()
            socket.create_server(("127.0.0.1", 0)).close()
        self.talks(lasting, AF_INET, lasting.getsockname())

    def test_interfaces(self):
        self.assertIn((1, "lo"), socket.if_nameindex())
        self.assertEqual(socket.if_nametoindex("lo"), 1)

    def test_mistakes(self):
        server = self.server(AF_INET, ("127.0.0.1", 0))
        self.fails(errno.EINVAL, server.bind, ("127.0.0.1", 0))
        self.fails(errno.EISCONN, server.connect, server.getsockname())
        self.fails(errno.EINVAL, self.new(AF_UNIX).listen)


unittest.main()
