"""A loopback proxy in front of a forge, to see the fleet's requests and to break some."""

import re
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support.servers import QuietHandler, serving


class Proxy:
    def __init__(self, upstream, rewrite_headers):
        self.rewrite_headers = rewrite_headers or (lambda path, headers: headers)
        self.upstream = urlsplit(upstream)
        self.url = ""
        self.requests = []
        self.faults = []
        self.delays = {}

    def fail(self, pattern, status=502, headers=None, *, after_acting=False, times=1):
        """Answer so to the next requests that match, as `METHOD path body`."""
        self.faults += [(pattern, status, headers or {}, after_acting)] * times

    @contextmanager
    def delayed(self, pattern):
        """Hold back the answer to the next request that matches, until the block ends. Yields a test for "held"."""
        self.delays[pattern] = release = threading.Event()
        try:
            yield lambda: pattern not in self.delays
        finally:
            release.set()

    def seen(self, pattern):
        return [request for request in self.requests if re.search(pattern, request)]

    def writes(self):
        return self.seen(r"^(?!GET)(?!POST \S*(graphql|/access_tokens) )|mutation")


class RelayHandler(QuietHandler):
    """The steps of passing a request on. A subclass joins them in `relay`."""

    def read_body(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def forward_to(self, url, headers):
        """Return the server's status, headers and body."""
        with closing(HTTPConnection(urlsplit(url).netloc)) as upstream:
            upstream.request(self.command, self.path, self.body, headers)
            answer = upstream.getresponse()
            return answer.status, dict(answer.getheaders()), answer.read()

    def reply(self, status, headers, data=b'{"message": "Broken on purpose"}'):
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):  # noqa: N802
        self.relay()

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815


class _Handler(RelayHandler):
    proxy: Proxy

    def relay(self):
        proxy = self.proxy
        self.read_body()
        proxy.requests.append(request := f"{self.command} {self.path} {self.body.decode()}")
        fault = next((fault for fault in proxy.faults if re.search(fault[0], request)), None)
        if not fault or fault[3]:
            answer = self.forward_to(proxy.upstream.geturl(), proxy.rewrite_headers(self.path, dict(self.headers)))
        for pattern in list(proxy.delays):
            if re.search(pattern, request) and (release := proxy.delays.pop(pattern, None)):
                release.wait()
        if fault:
            proxy.faults.remove(fault)
            answer = fault[1:3]
        self.reply(*answer)


@contextmanager
def proxy_to(api_url, rewrite_headers=None, *, sharing=None):
    """`sharing` is another server's proxy, which then sees and breaks the requests to both."""
    proxy = Proxy(api_url, rewrite_headers)
    if sharing:
        proxy.requests, proxy.faults, proxy.delays = sharing.requests, sharing.faults, sharing.delays
    with serving(type("Handler", (_Handler,), {"proxy": proxy})) as url:
        proxy.url = url + proxy.upstream.path
        yield proxy
