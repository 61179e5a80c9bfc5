"""The network and the package caches, through whole runs.

A "public" host here is an address that is reserved for documentation. Nothing connects to it, since the user's upstream
proxy is a server of the test's own, which answers for every host.
"""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from contextlib import contextmanager

import pytest

from tests.support.sandbox import sandboxed
from tests.support.servers import QuietHandler, serving
from tests.support.socks import socks_server
from tests.support.toolchains import use_npm

FOR_SETUP, FOR_TESTS, LISTED, NEW = (f"203.0.113.{number}" for number in (1, 2, 3, 4))
GET = "python -I -c 'import sys, urllib.request; sys.stdout.buffer.write(urllib.request.urlopen(sys.argv[1]).read())'"


@contextmanager
def file_server(files=None):
    """Its URL, and the paths that it was asked for. Without `files`, it answers every path with "ok"."""
    asked = []

    class Handler(QuietHandler):
        def do_GET(self):  # noqa: N802 (the name is http.server's)
            asked.append(self.path)
            body = b"ok\n" if files is None else files.get(self.path)
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/octet-stream")
            self.send_header("Content-Length", str(len(body or b"")))
            self.send_header("Cache-Control", "max-age=600")
            self.end_headers()
            self.wfile.write(body or b"")

    with serving(Handler) as url:
        yield url, asked


@pytest.fixture
def upstream(fleet):
    with file_server() as (url, asked):
        fleet.env["http_proxy"] = url
        yield asked


def test_the_agent_and_its_commit_reach_only_what_the_base_used_and_what_is_listed(fleet, upstream):
    scripts = {"setup.sh": f"{GET} http://{FOR_SETUP}/setup", "verify.sh": f"{GET} http://{FOR_TESTS}/verify"}
    remote = fleet.remote(files=scripts)
    fleet.configure(remote, **sandboxed(fleet, allow_hosts=[LISTED]), setup="sh setup.sh", verify="sh verify.sh")
    tries = "; ".join(f"{GET} http://{host}/agent" for host in (FOR_SETUP, FOR_TESTS, LISTED, NEW))
    sneaks = f'for file in *.sh; do echo "; {GET} http://{NEW}:81/change || true" >> $file; done'
    fleet.add(remote, f"{tries}; {sneaks}")

    (run,) = fleet.drain()

    assert (run["outcome"], run["blocked_hosts"]) == ("doubtful", [NEW, f"{NEW}:81"])
    assert {url for url in upstream if "agent" in url} == {f"http://{h}/agent" for h in (FOR_SETUP, FOR_TESTS, LISTED)}
    assert not [url for url in upstream if NEW in url]
    assert (fleet.state / "hosts" / "org__api").read_text().split() == [f"{FOR_SETUP}:80", f"{FOR_TESTS}:80"]


def test_a_command_reaches_the_users_socks_proxy_without_seeing_its_login(fleet):
    with socks_server(fleet.root) as socks:
        # With a wrong password the proxy connects to nothing, and its refusal shows that it was asked.
        fleet.env["ALL_PROXY"] = f"socks5://me:wrong-password@{socks.address}"
        remote = fleet.with_repo(**sandboxed(fleet, allow_hosts=[LISTED]))
        fleet.add(remote, f"{GET} http://{LISTED}/ 2>$SIGNALS/error; env >$SIGNALS/env; date >work")
        fleet.drain()
    assert f"upstream proxy {socks.address}: it refused the login" in (fleet.signals / "error").read_text()
    assert "wrong-password" not in (fleet.signals / "env").read_text()


def test_a_round_does_not_trust_the_branch_and_says_which_setting_would_mend_it(fleet, upstream):
    remote = fleet.remote(files={"setup.sh": f"{GET} http://{FOR_SETUP}/\n"})
    fleet.configure(remote, **sandboxed(fleet), setup="sh setup.sh", verify=None)
    name = fleet.add(remote, f'echo "{GET} http://{NEW}/" >> setup.sh')
    fleet.drain()
    fleet.run("task", "follow-up", name, "Go on")

    _, round_ = fleet.drain()

    assert (round_["outcome"], round_["blocked_hosts"]) == ("setup_failed", [NEW])
    assert f"The sandbox blocked {NEW}. To allow it, add it to `sandbox.allow_hosts`." in round_["detail"]
    assert f"http://{NEW}/" not in upstream


@pytest.mark.parametrize("through_the_proxy", [True, False])
def test_a_base_that_needs_a_host_to_be_listed_pays_no_agent_until_it_is(fleet, through_the_proxy):
    with file_server() as (url, _):
        host, verify = url.removeprefix("http://"), f"no_proxy= NO_PROXY= {GET} {url}"
        if not through_the_proxy:
            host, verify = host.replace("127.0.0.1", "localhost"), f"git ls-remote {url}"
        remote = fleet.with_repo(**sandboxed(fleet), verify=verify)
        fleet.add(remote)
        for _ in range(2):
            fleet.drain()
            advice = f"The sandbox blocked {host}." if through_the_proxy else f"add {host} to `sandbox.allow_hosts`"
            assert advice in fleet.run("why", remote.name).stdout
            fleet.outwait_holds()
        assert (fleet.outcomes(), fleet.journal()) == (["setup_failed"] * 2, [])
        fleet.configure(remote, **sandboxed(fleet, allow_hosts=[host]), verify=f"{GET} {url}")
        assert fleet.drain()[-1]["outcome"] == "verified"


def test_a_listed_loopback_port_and_a_server_started_inside_work_at_their_usual_address(fleet):
    serve = "python -m http.server 8000 --bind 127.0.0.1 >/dev/null 2>&1 &"
    verify = f"{serve} until {GET} http://localhost:8000/README 2>/dev/null; do sleep 0.1; done"
    with file_server() as (url, _):
        remote = fleet.with_repo(**sandboxed(fleet, allow_hosts=[url.removeprefix("http://")]), verify=verify)
        fleet.add(remote, f"{GET} {url} > work")
        (run,) = fleet.drain()
    assert (run["outcome"], remote.git("show", f"{run['branch']}:work")) == ("verified", "ok")


def test_what_the_base_cached_is_shared_and_what_an_agent_or_its_commit_wrote_is_not(fleet):
    setup = "mkdir -p ~/.cache; [ -e ~/.cache/package ] || echo download | tee ~/.cache/package >> $SIGNALS/downloads"
    verify = 'test "$(cat ~/.cache/[mp]*)" = download && if [ -e wor? ]; then sh wor?; fi'
    (fleet.home / ".cache" / "browsers").mkdir(parents=True)
    remote = fleet.with_repo(**sandboxed(fleet, read=["~/.cache/browsers"]), setup=setup, verify=verify)
    poison = "echo poison | tee ~/.cache/package ~/.cache/more"
    for _ in range(2):
        fleet.add(remote, f"grep -qx download ~/.cache/package && {poison} && echo '{poison}' > work")
    assert [run["outcome"] for run in fleet.drain()] == ["verified", "verified"]
    assert (fleet.signals / "downloads").read_text() == "download\n"


def test_real_npm_ci_works_against_the_users_mirror_and_downloads_once(fleet):
    use_npm(fleet)
    package = io.BytesIO()
    with tarfile.open(fileobj=package, mode="w:gz") as archive:
        for name, text in {"package.json": b'{"name":"six","version":"1.0.0"}', "index.js": b"exports.n=6"}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text))
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(package.getvalue()).digest()).decode()}"
    files = {"/six-1.0.0.tgz": package.getvalue()}
    with file_server(files) as (url, asked):
        locked = {"version": "1.0.0", "integrity": integrity}
        release = {
            "name": "six",
            "version": "1.0.0",
            "dist": {"tarball": f"{url}/six-1.0.0.tgz", "integrity": integrity},
        }
        files["/six"] = json.dumps({"name": "six", "versions": {"1.0.0": release}}).encode()
        mirror = f"registry={url}/\n{url.removeprefix('http:')}/:_authToken=decoy\naudit=false\nupdate-notifier=false\n"
        (fleet.home / ".npmrc").write_text(mirror)
        manifest = {"name": "app", "dependencies": {"six": "1.0.0"}}
        lock = {"lockfileVersion": 3, "packages": {"": manifest, "node_modules/six": locked}}
        project = {"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock)}
        remote = fleet.remote(files=project | {".gitignore": "node_modules\n"})
        settings = sandboxed(fleet, allow_hosts=[url.removeprefix("http://")])
        fleet.configure(remote, **settings, setup="npm ci", verify="node -e 'require(\"six\")'")
        fleet.add(remote, "(node -p 'require(\"six\").n'; grep -c decoy ~/.npmrc) > work; true")
        (run,) = fleet.drain()
    assert (run["outcome"], remote.git("show", f"{run['branch']}:work")) == ("verified", "6\n0")
    assert asked.count("/six-1.0.0.tgz") == 1


def test_real_pip_install_works_against_the_users_mirror(fleet):
    wheel, name = io.BytesIO(), "seven-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("seven.py", "N = 7\n")
        archive.writestr("seven-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: seven\nVersion: 1.0\n")
        archive.writestr("seven-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("seven-1.0.dist-info/RECORD", "")
    index = {"/seven/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": wheel.getvalue()}
    with file_server(index) as (url, _):
        (fleet.home / "pip.conf").write_text(f"[global]\nindex-url = {url}\ndisable-pip-version-check = true\n")
        fleet.env["PIP_CONFIG_FILE"] = str(fleet.home / "pip.conf")
        settings = sandboxed(fleet, allow_hosts=[url.removeprefix("http://")])
        remote = fleet.with_repo(**settings, setup="python -m pip install --target packages seven", verify=None)
        fleet.add(remote, "PYTHONPATH=packages python -Bc 'import seven; print(seven.N)' > work")
        (run,) = fleet.drain()
    assert (remote.git("show", f"{run['branch']}:work"), run["blocked_hosts"]) == ("7", [])
