"""A forge that is reached through the user's proxy."""

from socketserver import BaseRequestHandler
from urllib.parse import urlsplit

import pytest

from tests.support.issues import queue
from tests.support.servers import serving
from tests.support.socks import socks_server


@pytest.mark.parametrize("hub", ["gitea"], indirect=True)
def test_issue_becomes_a_pull_request_through_a_socks_proxy(fleet, hub, repo, proxy):
    queue(fleet, repo)
    with socks_server(fleet.root) as socks:
        fleet.env["ALL_PROXY"] = socks.url
        fleet.drain()
        assert socks.reached() == {urlsplit(url).netloc for url in (proxy.url, repo.url)}
    assert len(repo.pulls()) == 1


@pytest.mark.parametrize("hub", ["github"], indirect=True)
def test_proxy_that_does_not_speak_socks_is_named(fleet, repo):
    class Handler(BaseRequestHandler):
        def handle(self):
            self.request.recv(100)
            self.request.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with serving(Handler) as url:
        fleet.env["ALL_PROXY"] = url.replace("http", "socks5")
        assert "the proxy did not answer in SOCKS5" in fleet.run("doctor", code=1).stdout


@pytest.mark.parametrize("hub", ["github"], indirect=True)
def test_unusable_proxy_is_named_without_its_password(fleet, repo):
    fleet.env["ALL_PROXY"] = "socks://me:s3cret@127.0.0.1:9"
    report = fleet.run("doctor", code=1).stdout
    assert f"tracker of {repo.name}: ALL_PROXY names a kind of proxy" in report
    assert "s3cret" not in report
