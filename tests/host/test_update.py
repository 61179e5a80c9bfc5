import base64
import gzip
import hashlib
import os
import pty
import signal
import socket

import pytest

from fleet.host.skill import skill_text, with_digest
from fleet.host.suite_installer import MAX_BYTES, URL_VARIABLE
from tests.support.servers import QuietHandler, serving
from tests.support.socks import socks_server
from tests.support.waiting import is_alive, until

CLAUDE = ".claude/skills/autospec-fleet/SKILL.md"
SUITE_PLACES = (
    CLAUDE,
    ".codex/skills/autospec-fleet/SKILL.md",
    ".codex/prompts/autospec-fleet.md",
    ".config/opencode/agent/autospec-fleet.md",
)
NO_COPY = "Self-update: no installed copy of autospec-fleet found"
# Like the suite's, it writes its own skill over whatever is there.
INSTALLER = f"""
echo "$@" >"$HOME/ran"
for place in {" ".join(SUITE_PLACES)}; do
    mkdir -p "$(dirname "$HOME/$place")" && echo "the suite's" >"$HOME/$place"
done
""".encode()
# Our own server, by a spelling that the guard does not take for loopback. So a broken guard reaches no other host.
NOT_LOOPBACK = "127.1"


def reply(body=b"", status=200, **headers):
    headers = {"Content_Length": len(body), **headers}
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items() if value is not None]
    return f"HTTP/1.1 {status} X\r\nConnection: close\r\n{''.join(lines)}\r\n".encode() + body


def chunked(body, end=b"0\r\n\r\n"):
    return reply(b"%x\r\n%s\r\n%s" % (len(body), body, end), Content_Length=None, Transfer_Encoding="chunked")


class WebServer:
    def __init__(self):
        self.url = ""
        self.pages = {"/bootstrap.sh": reply(INSTALLER)}
        self.requests = []


@pytest.fixture(autouse=True)
def site(fleet):
    """In every test, so that none can reach the default address."""
    site = WebServer()

    class Handler(QuietHandler):
        def do_GET(self):  # noqa: N802 (the name is http.server's)
            site.requests.append(self.headers)
            self.wfile.write(site.pages[self.path.partition("?")[0]])

    with serving(Handler) as site.url:
        fleet.env[URL_VARIABLE] = f"{site.url}/bootstrap.sh"
        yield site


def put(fleet, name, data):
    path = fleet.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def all_ours(fleet):
    return all((fleet.home / name).read_bytes() == skill_text() for name in SUITE_PLACES)


@pytest.mark.parametrize("word", ["update", " UPDATE ", "\tUpDate\n"])
def test_with_no_copy_it_names_the_remedy(fleet, site, word):
    said = fleet.run(word, "--config", "absent.yml").stdout
    assert said.startswith(NO_COPY)
    assert "autospec-fleet skill install" in said
    assert list(fleet.home.iterdir()) == list(fleet.folder.iterdir()) == site.requests == []


def test_only_installed_copies_are_refreshed_and_the_diff_is_shown(fleet, site):
    path = put(fleet, CLAUDE, with_digest(b"an older line\n"))
    lines = fleet.run("update").stdout.splitlines()
    assert {f"{path}: updated.", "-an older line", "+name: autospec-fleet"} <= set(lines)
    assert [found for found in fleet.home.rglob("*") if found.is_file()] == [path]
    assert fleet.run("update").stdout == f"{path}: up to date.\n"
    assert site.requests == []


def test_the_suites_copies_are_found_kept_and_put_back(fleet):
    paths = [put(fleet, name, b"the suite's \x1b]0;title\x07") for name in SUITE_PLACES]
    said = fleet.run("update").stdout
    assert all_ours(fleet)
    assert said.count("kept as") == len(paths)
    assert "\x1b" not in said
    fleet.run("skill", "uninstall")
    assert all(path.read_bytes().startswith(b"the suite's") for path in paths)


def test_the_suite_is_reinstalled_and_our_skill_restored(fleet, site):
    edited = put(fleet, CLAUDE, skill_text() + b"My rule\n")
    site.pages["/moved"] = reply(status=302, Location="/whole")
    site.pages["/whole"] = chunked(INSTALLER)
    said = fleet.run("update", "--suite", "--yes", "--installer-url", f"{site.url}/moved").stdout
    for fact in (f"{site.url}/whole", f"{len(INSTALLER)} bytes", hashlib.sha256(INSTALLER).hexdigest(), "+++ "):
        assert fact in said
    assert (fleet.home / "ran").read_text() == "--skill all --harness all --update\n"
    assert all_ours(fleet)
    assert edited.with_name("SKILL.md.before-fleet.1").read_bytes().endswith(b"My rule\n")


def test_the_suite_can_be_installed_before_the_skill(fleet):
    assert NO_COPY not in fleet.run("update", "--suite", "--yes").stdout
    assert all_ours(fleet)


@pytest.mark.parametrize(
    ("ending", "words"),
    [(b"exit 7", "exited 7"), (b"kill -9 $$", "signal 9"), (b'rm -r "$HOME/.claude"; exit 1', "exited 1")],
)
def test_our_skill_is_restored_after_a_failed_installer(fleet, site, ending, words):
    put(fleet, CLAUDE, skill_text())
    site.pages["/bootstrap.sh"] = reply(INSTALLER + ending)
    assert words in fleet.run("update", "--suite", "--yes", code=1).stderr
    assert all_ours(fleet)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_installer_is_ended_before_our_skill_is_restored(fleet, site, number):
    if signal.getsignal(number) is signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored, and the command would inherit that")
    child = f"""(
        trap 'echo late >"$HOME/{CLAUDE}"; exit' TERM
        sh -c 'echo $PPID' >"$HOME/pid" && mv "$HOME/pid" "$HOME/child.mark"
        while [ -d "$HOME" ]; do sleep 0.05; done
    ) & wait"""
    site.pages["/bootstrap.sh"] = reply(INSTALLER + child.encode())
    process = fleet.start("update", "--suite", "--yes")
    pid = fleet.marked("child")
    process.send_signal(number)
    assert process.wait() == 1
    assert "was interrupted" in process.log.read_text()
    assert not is_alive(pid)
    assert all_ours(fleet)


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"n\n", 1), (b"\n", 1), (b"\x04", 1)])
def test_it_asks_after_showing_the_origin(fleet, site, answer, code):
    ours, theirs = pty.openpty()
    log = fleet.root / "log"
    with log.open("w") as file:
        process = fleet.spawn(["autospec-fleet", "update", "--suite"], stdin=theirs, stdout=file, stderr=file)
    until(lambda: "[y/N]" in log.read_text())
    assert site.url in log.read_text()
    assert list(fleet.home.iterdir()) == []
    os.write(ours, answer)
    assert process.wait() == code
    assert (fleet.home / "ran").exists() == (code == 0)
    os.close(ours)
    os.close(theirs)


def test_a_pipe_cannot_agree(fleet, site):
    assert "--yes" in fleet.run("update", "--suite", stdin="y\n", code=2).stderr
    assert list(fleet.home.iterdir()) == site.requests == []


BAD_DOWNLOADS = {
    "short": (reply(INSTALLER, Content_Length=len(INSTALLER) + 1), "download failed"),
    "no last chunk": (chunked(INSTALLER, end=b""), "download failed"),
    "no length": (reply(INSTALLER, Content_Length=None), "no length"),
    "compressed": (reply(gzip.compress(INSTALLER)[:-8], Content_Encoding="gzip"), "compressed"),
    "empty": (reply(b"\n"), "empty"),
    "huge": (reply(INSTALLER.ljust(MAX_BYTES + 1)), "larger than"),
    "page": (reply(b"<html>\n" + INSTALLER), "web page"),
    "missing": (reply(INSTALLER, 404), "404"),
    "partial": (reply(INSTALLER, 206), "206"),
    "loop": (reply(status=302, Location="/bootstrap.sh"), "redirects more than"),
    "no answer": (b"", "download failed"),
}


@pytest.mark.parametrize("case", BAD_DOWNLOADS)
def test_a_bad_download_is_never_run(fleet, site, case):
    site.pages["/bootstrap.sh"], words = BAD_DOWNLOADS[case]
    error = fleet.run("update", "--suite", "--yes", code=1).stderr
    assert words in error
    assert site.url in error
    assert list(fleet.home.iterdir()) == []


def test_plain_http_is_only_for_loopback(fleet, site):
    elsewhere = f"{site.url.replace('127.0.0.1', NOT_LOOPBACK)}/bootstrap.sh"
    assert "https" in fleet.run("update", "--suite", "--yes", "--installer-url", elsewhere, code=2).stderr
    assert site.requests == []
    site.pages["/moved"] = reply(status=301, Location=elsewhere)
    error = fleet.run("update", "--suite", "--yes", "--installer-url", f"{site.url}/moved", code=1).stderr
    assert f"redirects to {elsewhere}" in error
    assert len(site.requests) == 1


def test_download_goes_through_a_socks_proxy_and_a_bad_one_is_named(fleet, site):
    arguments = ("update", "--suite", "--yes", "--installer-url", site.url.replace("http", "https"))
    with socks_server(fleet.root) as socks:
        fleet.env["ALL_PROXY"] = socks.url
        assert "SSL" in fleet.run(*arguments, code=1).stderr  # Only https is proxied, which the site does not speak.
        assert socks.reached() == {site.url.removeprefix("http://")}
        fleet.env["ALL_PROXY"] = f"socks://{socks.address}"
        assert "ALL_PROXY names a kind of proxy" in fleet.run(*arguments, code=1).stderr


def test_loopback_does_not_go_through_a_proxy(fleet):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        fleet.env["http_proxy"] = fleet.env["all_proxy"] = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        fleet.run("update", "--suite", "--yes")


@pytest.mark.parametrize(("status", "code"), [(200, 0), (403, 1)])
def test_a_credential_is_sent_but_never_printed(fleet, site, status, code):
    site.pages["/bootstrap.sh"] = reply(b"env", status)
    fleet.env[URL_VARIABLE] = f"{site.url.replace('//', '//me:hunter2@')}/bootstrap.sh?sig=hunter3#hunter4"
    done = fleet.run("update", "--suite", "--yes", code=code)
    assert "hunter" not in done.stdout + done.stderr + fleet.run("update", "--help").stdout
    assert site.requests[0]["Authorization"] == f"Basic {base64.b64encode(b'me:hunter2').decode()}"


@pytest.mark.parametrize("url", ["", "me:hunter2@127.0.0.1/x", "http://127.0.0.1:hunter2/x", "file:///hunter2"])
def test_what_is_no_web_address_is_refused_and_not_repeated(fleet, url):
    error = fleet.run("update", "--suite", "--yes", "--installer-url", url, code=2).stderr
    assert "not a web address" in error
    assert "hunter" not in error


def test_an_installer_url_needs_suite(fleet, site):
    assert "--suite" in fleet.run("update", "--installer-url", site.url, code=2).stderr
