"""A proxy in front of Gitea, for its API and for git, through which a fault can handle requests in its own way."""

import re
import threading
import time
from contextlib import contextmanager, suppress

from tests.support.proxy import RelayHandler
from tests.support.servers import serving

_RESPITE = 4
"""The seconds after one interception before the next can begin. Without them no work would get through."""


class Interception:
    def __init__(self, pattern, handle, times):
        self.pattern, self.handle, self.left = pattern, handle, times
        self.began, self.ended = threading.Event(), threading.Event()


class FaultyProxy:
    def __init__(self, hub):
        self.hub = hub
        self.origin = self.url = ""
        self._interceptions = []
        self._respite_until = 0
        self._lock = threading.Lock()

    @contextmanager
    def intercepting(self, pattern, handle, times=1):
        """Give the next requests whose `METHOD path` matches to `handle`, which may `forward` and `reply`."""
        with self._lock:
            self._interceptions.append(interception := Interception(pattern, handle, times))
        try:
            yield interception
        finally:
            with self._lock:
                self._interceptions.remove(interception)
                if interception.began.is_set():
                    self._respite_until = time.monotonic() + _RESPITE

    def take_interception(self, request):
        with self._lock:
            under_way = [each for each in self._interceptions if each.began.is_set()]
            for interception in under_way or (self._interceptions if time.monotonic() > self._respite_until else ()):
                if interception.left and re.search(interception.pattern, request):
                    interception.left -= 1
                    interception.began.set()
                    return interception
        return None


class _Handler(RelayHandler):
    proxy: FaultyProxy

    def relay(self):
        self.read_body()
        interception = self.proxy.take_interception(f"{self.command} {self.path}")
        with suppress(OSError):  # The client has given up, or was killed.
            if interception:
                try:
                    interception.handle(self)
                finally:
                    interception.ended.set()
            else:
                self.reply(*self.forward())

    def forward(self):
        return self.forward_to(self.proxy.hub.url, self.proxy.hub.cheap_login(self.path, dict(self.headers)))


@contextmanager
def faulty_proxy(hub):
    proxy = FaultyProxy(hub)
    with serving(type("Handler", (_Handler,), {"proxy": proxy})) as proxy.origin:
        proxy.url = f"{proxy.origin}/api/v1"
        yield proxy
