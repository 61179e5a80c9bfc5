"""Real partitions: each node is in a network namespace, and reaches the test's servers over a link that can be cut.

The servers stay on the host's loopback, and a node finds each at the same address and port. Its packets cross a veth
pair to the servers' namespace, where a relay hands the connection on. The host's links and routes are never changed.
The namespaces have no names, so the kernel removes them with their last process, however the test ends.
"""

import asyncio
import ctypes
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from tests.support.waiting import missing

_CLONE_NEWNET = 0x40000000
_LOOPBACK = "127.0.0.1"
_PATH = f"{os.defpath}:/usr/sbin:/sbin"
# Linux drops a packet that has a loopback address on any other link, unless it is told otherwise.
_SETTINGS = {"route_localnet": "1", "accept_local": "1", "rp_filter": "0"}


class Network(ExitStack):
    def __init__(self, **services):
        """Each keyword names a service, and gives its port or a list of its ports."""
        super().__init__()
        self._ports = {name: [ports] if isinstance(ports, int) else ports for name, ports in services.items()}
        self._nodes = 0

    def __enter__(self):
        if sys.platform != "linux" or os.geteuid() != 0:
            missing("network namespaces need root on Linux")
        if not shutil.which("ip", path=_PATH):
            missing("iproute2 is not installed; run scripts/install-test-tools iproute2")
        with ExitStack() as stack:
            self._servers = stack.enter_context(_Namespace())
            listeners = [self._servers.call(socket.create_server, (_LOOPBACK, port)) for port in self._all_ports()]
            stack.enter_context(_relaying(listeners))
            self.push(stack.pop_all())
        return self

    def host(self, name, server):
        """Enter a server's context in the servers' namespace, and return it. Call this before `add_node`.

        With no relay in between, its own TCP timeouts meet the partition. Only the nodes can reach its `port`.
        """
        entered = self._servers.call(self.enter_context, server)
        self._ports[name] = [entered.port]
        return entered

    def add_node(self):
        """Make a namespace for one node, and return its link to the servers."""
        self._nodes += 1
        node, device = self.enter_context(_Namespace()), f"node{self._nodes}"
        gateway, address = f"10.0.{self._nodes}.1", f"10.0.{self._nodes}.2"
        self._servers.ip(
            f"link add name {device} type veth peer name servers netns {node.path}",
            f"address add {gateway}/24 dev {device}",
            f"link set dev {device} up",
        )
        node.ip(
            f"address add {address}/24 dev servers",
            "link set dev servers up",
            f"route add {_LOOPBACK} via {gateway} src {address} table 1",
            *(f"rule add priority 1 ipproto tcp dport {port} table 1" for port in self._all_ports()),
        )
        return Link(node, self._servers, address, self._ports)

    def _all_ports(self):
        return [port for ports in self._ports.values() for port in ports]


class Link:
    def __init__(self, node, servers, address, ports):
        self._servers, self._address, self._ports = servers, address, ports
        self.prefix = [shutil.which("nsenter", path=_PATH), f"--net={node.path}"]
        """The words that go before a command to run it on the node. The command keeps their process id."""
        self.call = node.call
        """Calls a function with these arguments on the node, so that the connections it opens cross this link."""

    @contextmanager
    def cut(self, *services):
        """Drop every packet between the node and these services, at the far end, so that the node gets no error."""
        rules = [
            f"priority 1 {selector} {port} blackhole"
            for service in services
            for port in self._ports[service]
            for selector in (f"from {self._address} ipproto tcp dport", f"to {self._address} ipproto tcp sport")
        ]
        self._servers.ip(*(f"rule add {rule}" for rule in rules))
        try:
            yield
        finally:
            self._servers.ip(*(f"rule delete {rule}" for rule in rules))


class _Namespace(ThreadPoolExecutor):
    """A network namespace, and the one thread that lives in it. What that thread opens or starts is in it too."""

    def __init__(self):
        super().__init__(max_workers=1)
        self.path = self.call(self._enter)
        # The rule for local addresses comes first, and must make way for ours.
        self.ip("link set dev lo up", "rule add priority 2 table local", "rule delete priority 0")

    def call(self, function, *arguments):
        return self.submit(function, *arguments).result()

    def ip(self, *commands):
        run = partial(subprocess.run, input="\n".join(commands), text=True, env={"PATH": _PATH}, check=True)
        self.call(run, ["ip", "-batch", "-"])

    @staticmethod
    def _enter():
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
            missing(f"a network namespace cannot be made: {os.strerror(ctypes.get_errno())}")
        for name, value in _SETTINGS.items():
            for links in ("all", "default"):
                Path("/proc/sys/net/ipv4/conf", links, name).write_text(value)
        return f"/proc/{os.getpid()}/task/{threading.get_native_id()}/ns/net"


@contextmanager
def _relaying(listeners):
    """Hand each connection to a listener on to the same port of the host's loopback."""

    def accept(*streams):
        relays.add(relay := asyncio.create_task(_relay(*streams)))  # The loop keeps only a weak reference.
        relay.add_done_callback(relays.discard)

    async def serve():
        servers = [await asyncio.start_server(accept, sock=listener) for listener in listeners]
        await asyncio.to_thread(is_done.wait)
        for server in servers:
            server.close()

    relays, is_done = set(), threading.Event()
    thread = threading.Thread(target=asyncio.run, args=[serve()])
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()


async def _relay(from_node, to_node):
    with ExitStack() as stack, suppress(OSError):
        stack.callback(to_node.close)
        from_server, to_server = await asyncio.open_connection(*to_node.get_extra_info("sockname"))
        stack.callback(to_server.close)
        await asyncio.gather(_copy(from_node, to_server), _copy(from_server, to_node))


async def _copy(reader, writer):
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.write_eof()
