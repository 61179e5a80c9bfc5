"""The proxy between real sockets. Every connection goes to a loopback listener that the test itself opened."""

import socket
import ssl
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from fleet.model.sandbox import Gateway
from fleet.sandbox.network.proxy import Proxy
from fleet.sandbox.network.rules import Rules
from tests.support.socks import socks_server
from tests.support.waiting import until

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: keep-alive\r\n\r\nok"
KEYS = {"placeholder": "real-key", "placeholder-2": "other-key"}


class Network:
    """A proxy, and one listener for which the test plays the server or the upstream proxy."""

    def __init__(self, stack):
        self.keep = stack.enter_context
        self.stack = stack
        self.listener = self.listen()
        self.port = self.listener.getsockname()[1]
        self.target = f"a.example.com:{self.port}"
        self.names = {"a.example.com": ["127.0.0.1"], "localhost": ["127.0.0.1"]}
        self.blocked, self.used = [], []

    def listen(self):
        listener = self.keep(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(10)
        return listener

    def start(self, *listed, env=None, origin=None, allows_public=False, resolver=None):
        rules = Rules(listed, frozenset(), allows_public, resolver or (lambda name: self.names.get(name, [])))
        gateway = origin and Gateway(origin, KEYS)
        self.proxy = Proxy(rules, env or {}, gateway, on_blocked=self.blocked.append, on_used=self.used.append)
        listeners = [self.listen() for _ in self.proxy.addresses]
        self.addresses = [each.getsockname() for each in listeners]
        self.proxy.serve(listeners)
        self.stack.callback(self.proxy.close)

    def send(self, text, listener=-1):
        client = self.keep(socket.create_connection(self.addresses[listener], timeout=10))
        client.sendall(text.encode())
        return client

    def accept(self):
        server = self.keep(self.listener.accept()[0])
        server.settimeout(10)
        return server

    def tunnel(self):
        client = self.send(f"CONNECT {self.target} HTTP/1.1\r\n\r\n", 0)
        assert read_head(client).startswith("HTTP/1.1 200")
        return client, self.accept()

    def secure(self, server, context):
        return self.keep(context.wrap_socket(server, server_side=True))


def read_head(sock):
    data = b""
    while not data.endswith(b"\r\n\r\n") and (more := sock.recv(1)):
        data += more
    return data.decode()


def read(sock, size=-1):
    with sock.makefile("rb") as file:
        return file.read(size)


def proxy_threads():
    return [each for each in threading.enumerate() if each.name.startswith("sandbox-proxy")]


@pytest.fixture
def net():
    with ExitStack() as stack:
        yield Network(stack)
    until(lambda: not proxy_threads(), timeout=10)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """The file to trust, and a server's context for a.example.com and b.example.com."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
        "-subj /CN=test -addext subjectAltName=DNS:a.example.com,DNS:b.example.com"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return str(folder / "cert.pem"), context


def test_addresses_are_numeric_and_distinct():
    listed = ("localhost:81", "0.0.0.0:81", "[::1]:81", "127.0.0.2:82", "example.com:83", "localhost:61999")
    gateway = Gateway("https://example.com", {})
    proxy = Proxy(Rules(listed, frozenset(), False), {}, gateway, on_blocked=print, on_used=print)
    assert proxy.addresses == [
        ("127.0.0.1", 61999),
        ("127.0.0.1", 61998),
        ("127.0.0.1", 81),
        ("::1", 81),
        ("127.0.0.2", 82),
    ]
    proxy.close()


def test_importing_the_proxy_loads_no_large_module():
    code = "import sys, fleet.sandbox.network.proxy; assert not {'ssl', 'asyncio', 'http.client'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_tunnel_keeps_early_bytes_and_survives_the_clients_half_close(net):
    net.start("a.example.com")
    client = net.send(f"CONNECT {net.target} HTTP/1.1\r\n\r\nearly")
    client.shutdown(socket.SHUT_WR)
    with net.accept() as server:
        assert read(server) == b"early"
        server.sendall(b"late")
    assert read(client).endswith(b"\r\n\r\nlate")
    assert net.used == net.blocked == []


def test_a_listed_loopback_port_is_forwarded_and_survives_the_servers_half_close(net):
    net.start(f"localhost:{net.port}", env={"ALL_PROXY": "socks5://proxy.example.com"})
    client, server = net.send(""), net.accept()
    server.sendall(b"hello")
    server.shutdown(socket.SHUT_WR)
    assert read(client) == b"hello"
    client.sendall(b"bye")
    client.close()
    assert read(server) == b"bye"


@pytest.mark.parametrize("line", ["CONNECT {} HTTP/1.1", "GET http://{}/ HTTP/1.1"])
@pytest.mark.parametrize("allows_public", [False, True])
def test_a_refusal_names_the_host_and_the_setting(net, line, allows_public):
    net.start(allows_public=allows_public)
    status, *_, body = read(net.send(line.format(net.target) + "\r\n\r\n")).decode().splitlines()
    assert status == f"HTTP/1.1 403 {body}"
    assert f"add {net.target} to sandbox.allow_hosts" in body
    assert (net.blocked, net.used) == ([net.target], [])


def test_a_host_that_cannot_be_reached_is_not_blocked_and_is_still_remembered(net):
    unused = net.keep(socket.socket())
    unused.bind(("127.0.0.1", 0))
    net.start("a.example.com", allows_public=True)
    targets = [f"a.example.com:{unused.getsockname()[1]}", "unknown.example.com:443"]
    for target in targets:
        assert read(net.send(f"CONNECT {target} HTTP/1.1\r\n\r\n")).startswith(b"HTTP/1.1 502")
    assert (net.used, net.blocked) == (targets[1:], [])  # The first is listed.


def test_the_next_address_is_tried_and_a_public_host_is_reported(net, monkeypatch):
    monkeypatch.setattr("fleet.sandbox.network.rules.is_public", lambda address: True)
    net.keep(socket.socket()).bind(("127.0.0.2", net.port))
    net.names["a.example.com"] = ["127.0.0.2", "127.0.0.1"]
    net.start(allows_public=True)
    net.tunnel()
    assert net.used == [net.target]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("GET / HTTP/1.1\r\n\r\n", 400),
        ("CONNECT *.example.com:443 HTTP/1.1\r\n\r\n", 400),
        ("CONNECT `x`.example.com:443 HTTP/1.1\r\n\r\n", 400),
        ("TRACE http://a.example.com/ HTTP/1.1\r\n\r\n", 405),
        ("GET http://a.example.com/ HTTP/1.1\r\n", 408),
        pytest.param("GET /" + "a" * 70_000, 431, id="long"),
    ],
)
def test_a_bad_request_is_answered_but_not_reported(net, monkeypatch, text, status):
    if status == 408:
        monkeypatch.setattr("fleet.sandbox.network.proxy.HEAD_SECONDS", 0.05)
    net.start()
    assert read(net.send(text)).startswith(b"HTTP/1.1 %d" % status)
    assert net.blocked == []


@pytest.mark.parametrize(
    ("header", "body"), [("Content-Length: 2", "hi"), ("Transfer-Encoding: chunked", "2\r\nhi\r\n0\r\n\r\n")]
)
def test_a_plain_connection_carries_only_its_first_request(net, header, body):
    net.start("a.example.com")
    second = "GET http://b.example.com/ HTTP/1.1\r\n\r\n"
    client = net.send(f"POST http://{net.target}?q HTTP/1.1\r\nHost: b.example.com\r\n{header}\r\n\r\n{body}{second}")
    server = net.accept()
    assert read_head(server) == f"POST /?q HTTP/1.1\r\nHost: {net.target}\r\n{header}\r\nConnection: close\r\n\r\n"
    server.sendall(OK)
    assert read_head(client) == "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n"
    client.sendall(second.encode())
    client.shutdown(socket.SHUT_WR)
    assert read(server).decode() == body


def test_an_upload_gets_its_interim_and_early_answers(net):
    net.start("a.example.com")
    client = net.send(f"PUT http://{net.target}/ HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 9000000\r\n\r\n")
    with net.accept() as server:
        server.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        assert read_head(client) == "HTTP/1.1 100 Continue\r\n\r\n"
        server.sendall(b"HTTP/1.1 413 Too large\r\n\r\n")
    client.sendall(bytes(9_000_000))
    assert read(client).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("answer", [b"", b"SSH-2.0\r\n\r\n", b"HTTP/1.1 101 Switching\r\n\r\n"])
def test_a_missing_or_unusable_answer_is_a_bad_gateway(net, answer):
    net.start("a.example.com")
    client = net.send(f"GET http://{net.target}/ HTTP/1.1\r\n\r\n")
    with net.accept() as server:
        server.sendall(answer)
    assert read(client).startswith(b"HTTP/1.1 502")


def test_memory_stays_flat_when_the_reader_is_slower_than_the_server(net):
    net.start("a.example.com")
    client, server = net.tunnel()
    block, buffer, received = bytes(1_000_000), bytearray(16_384), 0

    def send():
        with server:
            for _ in range(200):
                server.sendall(block)

    tracemalloc.start()
    net.stack.callback(tracemalloc.stop)
    with ThreadPoolExecutor() as pool:
        pool.submit(send)
        while count := client.recv_into(buffer):
            received += count
    assert received == 200_000_000
    assert tracemalloc.get_traced_memory()[1] < 1_000_000


def test_connections_beyond_the_limit_wait_but_leave_room_for_other_listeners(net, monkeypatch):
    monkeypatch.setattr("fleet.sandbox.network.server.MAX_CONNECTIONS", 10)
    net.start("a.example.com", f"localhost:{net.port}")
    tunnels = [net.tunnel() for _ in range(10)]
    waiting = net.send(f"CONNECT {net.target} HTTP/1.1\r\n\r\n", 0)
    with net.send("forwarded"), net.accept() as server:
        assert read(server, 9) == b"forwarded"
        assert len(proxy_threads()) == 12
    for sock in tunnels[0]:
        sock.close()
    assert read_head(waiting).startswith("HTTP/1.1 200")


def test_close_ends_every_connection_thread_and_descriptor(net):
    before = psutil.Process().num_fds()
    net.start("a.example.com")
    sockets = [net.send("GET "), *net.tunnel()]
    net.proxy.close()
    for sock in sockets:
        with sock:
            assert read(sock) == b""
    until(lambda: not proxy_threads() and psutil.Process().num_fds() <= before, timeout=10)


def test_close_does_not_wait_for_a_resolver_and_nothing_is_reported_after_it(net):
    entered, released = threading.Event(), threading.Event()

    def resolver(name):
        entered.set()
        released.wait(10)
        return ["127.0.0.1"]

    net.start(allows_public=True, resolver=resolver)
    client = net.send(f"CONNECT {net.target} HTTP/1.1\r\n\r\n")
    assert entered.wait(10)
    net.proxy.close()
    assert read(client) == b""
    released.set()
    until(lambda: not proxy_threads(), timeout=10)
    assert net.blocked == []


@pytest.mark.parametrize(("status", "answer"), [(200, 200), (407, 502), (503, None)])
@pytest.mark.parametrize("line", ["CONNECT b.example.com:443 HTTP/1.1", "GET http://b.example.com:443/ HTTP/1.1"])
def test_the_upstream_proxy_gets_the_name_and_its_credentials(net, line, status, answer):
    url = f"me:p%40ss@127.0.0.1:{net.port}"
    net.start(allows_public=True, env={"HTTPS_PROXY": url, "http_proxy": f"http://{url}/"})
    client = net.send(f"{line}\r\nProxy-Authorization: Basic eDp5\r\n\r\n")
    with net.accept() as upstream:
        head = read_head(upstream).splitlines()
        upstream.sendall(b"HTTP/1.1 %d Reason\r\n\r\nbanner" % status)
    assert head[0] == line
    assert [each for each in head if each.startswith("Proxy-")] == ["Proxy-Authorization: Basic bWU6cEBzcw=="]
    response = read(client)
    assert response.startswith(b"HTTP/1.1 %d" % answer if answer else b"HTTP/1.1 50")
    assert status != 200 or response.endswith(b"banner")
    assert (net.used, net.blocked) == (["b.example.com:443"], [])


def test_the_gateway_puts_keys_only_in_authentication_headers(net):
    net.start(origin=f"http://{net.target}")
    net.send(
        "POST /placeholder HTTP/1.1\r\nHost: b.example.com\r\nAuthorization: Bearer placeholder\r\n"
        "X-Api-Key: placeholder-2\r\nUser-Agent: placeholder\r\nContent-Length: 11\r\n\r\nplaceholder"
    ).shutdown(socket.SHUT_WR)
    assert read(net.accept()).decode() == (
        f"POST /placeholder HTTP/1.1\r\nHost: {net.target}\r\nAuthorization: Bearer real-key\r\n"
        "X-Api-Key: other-key\r\nUser-Agent: placeholder\r\nContent-Length: 11\r\nConnection: close\r\n\r\nplaceholder"
    )


@pytest.mark.parametrize("line", ["GET http://b.example.com/", "CONNECT b.example.com:443", "TRACE /", "trace /"])
def test_the_gateway_refuses_other_targets_and_trace(net, line):
    net.start(origin=f"http://{net.target}")
    assert read(net.send(f"{line} HTTP/1.1\r\n\r\n")).startswith(b"HTTP/1.1 40")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
def test_the_gateway_streams_over_tls_and_passes_on_a_cancellation(net, certificate, variable):
    net.start(origin=f"https://{net.target}", env={variable: certificate[0]})
    client = net.send("GET /v1 HTTP/1.1\r\napi-key: placeholder\r\n\r\n")
    server = net.secure(net.accept(), certificate[1])
    assert "api-key: real-key" in read_head(server)
    server.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    read_head(client)
    for event in (b"data: 1\n\n", b"data: 2\n\n"):
        server.sendall(event)
        assert read(client, len(event)) == event
    client.close()
    assert read(server) == b""


@pytest.mark.parametrize(("host", "is_trusted"), [("a.example.com", False), ("localhost", True)])
def test_the_gateway_sends_nothing_to_an_unverified_server(net, certificate, host, is_trusted):
    net.start(origin=f"https://{host}:{net.port}", env={"SSL_CERT_FILE": certificate[0]} if is_trusted else {})
    client = net.send("GET / HTTP/1.1\r\napi-key: placeholder\r\n\r\n")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        net.secure(net.accept(), certificate[1])
    assert read(client).startswith(b"HTTP/1.1 502")


def test_the_gateway_passes_a_websocket_in_both_directions_at_once(net, certificate):
    net.start(origin=f"https://{net.target}", env={"SSL_CERT_FILE": certificate[0]})
    client = net.send("GET / HTTP/1.1\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\n")
    server = net.secure(net.accept(), certificate[1])
    assert "Connection: Upgrade\r\nUpgrade: websocket" in read_head(server)
    server.sendall(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\n\r\n")
    assert "Connection: Upgrade" in read_head(client)
    data = bytes(range(256)) * 40_000

    def echo():
        while more := server.recv(65536):
            server.sendall(more)

    with ThreadPoolExecutor() as pool:
        pool.submit(client.sendall, data)
        pool.submit(echo)
        assert read(client, len(data)) == data
        client.close()


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_gateway_uses_the_upstream_proxy(net, certificate, scheme):
    file, context = certificate
    net.start(origin="https://b.example.com", env={"SSL_CERT_FILE": file, "HTTPS_PROXY": f"{scheme}://{net.target}"})
    client = net.send("GET / HTTP/1.1\r\napi-key: placeholder\r\n\r\n")
    upstream = net.secure(net.accept(), context) if scheme == "https" else net.accept()
    assert read_head(upstream) == "CONNECT b.example.com:443 HTTP/1.1\r\nHost: b.example.com:443\r\n\r\n"
    upstream.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    server, request = context.wrap_bio(incoming, outgoing, server_side=True), b""
    while not request:
        try:
            request = server.read(65536)
        except ssl.SSLWantReadError:
            upstream.sendall(outgoing.read())
            assert incoming.write(upstream.recv(65536))
    assert b"Host: b.example.com\r\napi-key: real-key" in request
    server.write(OK)
    upstream.sendall(outgoing.read())
    assert read_head(client).startswith("HTTP/1.1 200")
    assert net.used == []


@pytest.fixture
def socks(tmp_path, monkeypatch):
    """It can reach only loopback, for which the sandbox would otherwise use no upstream proxy."""
    monkeypatch.setattr("fleet.sandbox.network.upstream._is_local", lambda destination: False)
    with socks_server(tmp_path) as server:
        yield server


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_a_tunnel_goes_through_a_socks_proxy(net, socks, scheme):
    net.target = f"127.0.0.1:{net.port}"
    net.start(net.target, env={"ALL_PROXY": socks.url.replace("socks5", scheme)})
    client, server = net.tunnel()
    client.sendall(b"ping")
    server.sendall(b"pong")
    assert (read(server, 4), read(client, 4), socks.reached()) == (b"ping", b"pong", {net.target})


def test_a_plain_request_goes_through_a_socks_proxy_without_its_login(net, socks):
    target = f"127.0.0.1:{net.port}"
    net.start(target, env={"all_proxy": socks.url})
    client, server = net.send(f"GET http://{target}/file HTTP/1.1\r\n\r\n", 0), net.accept()
    assert read_head(server) == f"GET /file HTTP/1.1\r\nHost: {target}\r\nConnection: close\r\n\r\n"
    server.sendall(OK)
    assert (read_head(client).split()[1], read(client, 2), socks.reached()) == ("200", b"ok", {target})


@pytest.mark.parametrize(
    ("login", "says"),
    [("", "refused the login"), ("me:wrong@", "refused the login"), ("me:p%40ss-word@", "the connection was refused")],
)
def test_a_socks_proxys_refusal_is_explained(net, socks, login, says):
    unused = net.keep(socket.socket())
    unused.bind(("127.0.0.1", 0))
    target = f"127.0.0.1:{unused.getsockname()[1]}"
    net.start(target, env={"ALL_PROXY": f"socks5://{login}{socks.address}"})
    answer = read(net.send(f"CONNECT {target} HTTP/1.1\r\n\r\n", 0)).decode()
    assert answer.startswith("HTTP/1.1 502")
    assert f"the upstream proxy {socks.address}" in answer
    assert says in answer


def test_the_gateway_verifies_its_server_through_a_socks_proxy(net, certificate):
    env = {"SSL_CERT_FILE": certificate[0], "ALL_PROXY": f"socks5://{net.target}"}
    net.start(origin="https://b.example.com", env=env)
    net.send("GET / HTTP/1.1\r\napi-key: placeholder\r\n\r\n")
    server = play_socks_proxy(net, b"\1\0\0\0\0\0\0")
    assert "api-key: real-key" in read_head(net.secure(server, certificate[1]))


@pytest.mark.parametrize("bound", [b"\1" + bytes(6), b"\4" + bytes(18), b"\3\4host\0\0"])
def test_bytes_that_arrive_with_a_socks_proxys_reply_reach_the_client(net, bound):
    net.start("b.example.com", env={"ALL_PROXY": f"socks5://{net.target}"})
    client = net.send("CONNECT b.example.com:443 HTTP/1.1\r\n\r\n")
    play_socks_proxy(net, bound + b"banner").close()
    assert read(client).endswith(b"established\r\n\r\nbanner")


def play_socks_proxy(net, end_of_reply):
    server = net.accept()
    assert read(server, 3) == b"\5\1\0"
    server.sendall(b"\5\0")
    assert read(server, 20) == b"\5\1\0\3\x0db.example.com\x01\xbb"
    server.sendall(b"\5\0\0" + end_of_reply)
    return server
