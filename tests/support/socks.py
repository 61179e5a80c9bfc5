"""A real SOCKS5 server on loopback."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.waiting import missing, until

USER, PASSWORD = "me", "p@ss-word"


@dataclass
class SocksServer:
    address: str
    log: Path

    @property
    def url(self):
        return f"socks5://{USER}:{PASSWORD.replace('@', '%40')}@{self.address}"

    def reached(self):
        """Each `host:port` that it has connected a client to."""
        return set(re.findall(r"connected to (\S+)", self.log.read_text()))


@contextmanager
def socks_server(folder):
    program = shutil.which("microsocks") or missing("run `scripts/install-test-tools microsocks`")
    with (folder / "socks.log").open("w") as log:
        server = subprocess.Popen(
            [program, "-i", "127.0.0.1", "-p", "0", "-u", USER, "-P", PASSWORD], stderr=log, env={}
        )
    try:
        [listener] = until(lambda: [s for s in psutil.Process(server.pid).net_connections() if s.status == "LISTEN"])
        yield SocksServer(f"127.0.0.1:{listener.laddr.port}", folder / "socks.log")
    finally:
        server.kill()
        server.wait()
