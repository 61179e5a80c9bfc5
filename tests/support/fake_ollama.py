"""A server with fixed replies, for what a real Ollama cannot be made to say, or would take long to."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from tests.support.servers import serving

OLLAMA = {"/": "Ollama is running", "/api/show": {"capabilities": ["tools"]}, "/api/generate": {}}


def ollama_with(context):
    """The replies of an Ollama that has loaded the model `m`."""
    return OLLAMA | {"/api/ps": {"models": [{"name": "m:latest", "context_length": context}]}}


@contextmanager
def answering(replies):
    """A reply is a body, a status with a body, or a function that gives one. Yields the URL and the paths asked."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            paths.append(self.path)
            reply = replies.get(self.path, (404, {}))
            if (reply := reply() if callable(reply) else reply) is None:
                return
            status, body = reply if isinstance(reply, tuple) else (200, reply)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def do_GET(self):
            self.do_POST()

    with serving(Handler) as url:
        yield url, paths
