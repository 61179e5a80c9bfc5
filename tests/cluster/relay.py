"""A loopback relay in front of the database, to cut one node off."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from tests.support.waiting import until


class Relay:
    def __init__(self, listener, url):
        self._listener = listener
        self._port = urlsplit(url).port
        self._partners = {}
        self._is_cut = self._is_stalled = False
        self.url = url.replace(f":{self._port}/", f":{listener.getsockname()[1]}/")

    def cut(self):
        self._is_cut = True
        until(lambda: not self._partners)

    def stall(self):
        """Pass nothing on and hang up on nobody, as a frozen or overloaded server does."""
        self._is_stalled = True

    def mend(self):
        self._is_cut = self._is_stalled = False

    def serve(self, done):
        while not done.is_set():
            for end in select.select([self._listener, *(() if self._is_stalled else self._partners)], [], [], 0.05)[0]:
                if end is self._listener:
                    self._accept()
                elif end in self._partners and not self._pass_on(end):
                    self._hang_up(end)
            while self._partners and (self._is_cut or done.is_set()):
                self._hang_up(next(iter(self._partners)))

    def _accept(self):
        client, _ = self._listener.accept()
        if self._is_cut:
            client.close()
            return
        server = socket.create_connection(("127.0.0.1", self._port))
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._partners |= {client: server, server: client}

    def _pass_on(self, end):
        with suppress(OSError):
            data = end.recv(65536)
            self._partners[end].sendall(data)
            return bool(data)
        return False

    def _hang_up(self, end):
        for each in (end, self._partners[end]):
            each.close()
            del self._partners[each]


@contextmanager
def relay_to(url):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay, done = Relay(listener, url), threading.Event()
        thread = threading.Thread(target=relay.serve, args=[done])
        thread.start()
        try:
            yield relay
        finally:
            done.set()
            thread.join()
