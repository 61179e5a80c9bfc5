"""The process that `sidecar` starts: `python -P -m fleet.gui SOCKET_FD`, with the token and config sources on stdin."""

import socket
import sys

from fleet.gui.dashboard import monitoring
from fleet.gui.dashboard import routes as dashboard
from fleet.gui.guard import Guard
from fleet.gui.server import WebServer
from fleet.model import codec
from fleet.model.config import Sources

if __name__ == "__main__":
    guard, sources = Guard(sys.stdin.readline().strip()), codec.loads(Sources, sys.stdin.readline())
    routes = [*dashboard.routes(sources), *monitoring.routes(sources)]
    with WebServer(routes, socket.socket(fileno=int(sys.argv[1])), guard).serving():
        sys.stdin.read()
