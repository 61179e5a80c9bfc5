"""Reinstalls the autospec suite. The installer is downloaded whole first, since a cut-off script can do harm."""

import hashlib
import ipaddress
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from fleet.model.errors import FleetError, UsageError
from fleet.model.frozen import frozen
from fleet.model.proxies import check_proxy_variables
from fleet.model.secrets import HIDDEN, redact

if TYPE_CHECKING:
    import httpx2

DEFAULT_URL = "https://raw.githubusercontent.com/berlinguyinca/autospec/main/bootstrap.sh"
URL_VARIABLE = "AUTOSPEC_FLEET_INSTALLER_URL"
ARGUMENTS = ("--skill", "all", "--harness", "all", "--update")
MAX_BYTES = 2_000_000

_MAX_REDIRECTS = 5
_IDLE_TIMEOUT_SECONDS = 30
_DOWNLOAD_SECONDS = 120
_GRACE_SECONDS = 5
_REMEDY = f"Try again, or name another address with --installer-url or {URL_VARIABLE}."
_USE_HTTPS = "Use https; plain http is only for loopback."


@frozen
class Installer:
    origin: str
    """The URL after any redirects, fit to print."""
    script: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.script).hexdigest()


def download(address: str) -> Installer:
    import httpx2
    from socksio import SOCKSError

    try:
        url = httpx2.URL(address.strip())
    except (httpx2.InvalidURL, ValueError):
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        # Not repeated: in what does not parse, we cannot tell which part is a password.
        raise UsageError(f"--installer-url or {URL_VARIABLE}: that is not a web address. {_USE_HTTPS}")
    if not _is_secure(url):
        raise UsageError(f"--installer-url or {URL_VARIABLE}: {_redacted(url)} is not encrypted. {_USE_HTTPS}")
    check_proxy_variables(os.environ)
    try:
        # Uncompressed, so that the declared length covers the script itself. Loopback never goes through a proxy.
        with httpx2.Client(
            headers={"Accept-Encoding": "identity"}, mounts={"http://": None}, timeout=_IDLE_TIMEOUT_SECONDS
        ) as client:
            request = client.build_request("GET", url)
            for _ in range(_MAX_REDIRECTS + 1):
                with closing(client.send(request, stream=True)) as response:
                    if response.next_request is None:
                        return Installer(_redacted(request.url), _whole_script(response))
                request = response.next_request
                if not _is_secure(request.url):
                    raise _download_error(url, f"it redirects to {_redacted(request.url)}, which is not https")
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, SOCKSError) as error:
        raise _download_error(url, f"the download failed ({str(error) or type(error).__name__})") from error
    raise _download_error(url, f"it redirects more than {_MAX_REDIRECTS} times")


def find_bash() -> str:
    if bash := shutil.which("bash"):
        return bash
    raise FleetError("the suite's installer needs bash, which is not on PATH. Install it, and try again.")


@contextmanager
def interruptions() -> Iterator[Event]:
    """Yield an event that is set by any signal that would end us, so that the clean-up is never cut short."""
    interrupted = Event()
    before = {
        number: signal.signal(number, lambda *_: interrupted.set())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
        if signal.getsignal(number) is not signal.SIG_IGN  # As under nohup.
    }
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run(installer: Installer, bash: str, interrupted: Event) -> int | None:
    """Run the installer, and return its exit code, or None if it was interrupted and has been ended."""
    env = {name: value for name, value in os.environ.items() if name != URL_VARIABLE}  # It may hold a credential.
    with tempfile.TemporaryDirectory(prefix="autospec-fleet-") as folder:
        script = Path(folder, "bootstrap.sh")
        script.write_bytes(installer.script)
        # In a group of its own, so that its children can be ended too. One that lived on could overwrite our skill.
        process = subprocess.Popen(
            [bash, script, *ARGUMENTS], stdin=subprocess.DEVNULL, env=env, start_new_session=True
        )
        while not interrupted.is_set():
            with suppress(subprocess.TimeoutExpired):
                return process.wait(0.1)
        _end_group(process)
        return None


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):  # The group is gone; macOS says so with the second.
        os.killpg(process.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.05)
            process.poll()  # Until it is collected, it counts as a member.
            os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _whole_script(response: "httpx2.Response") -> bytes:
    url, headers = response.url, response.headers
    if response.status_code != 200:
        raise _download_error(url, f"the server answered {response.status_code}")
    # With either header, the client raises on a body that ends early. With neither, a dropped line looks like the end.
    if "Content-Length" not in headers and "Transfer-Encoding" not in headers:
        raise _download_error(url, "the server gave no length, so the download may have been cut short")
    if headers.get("Content-Encoding", "identity") != "identity":
        raise _download_error(url, "the server compressed it, though asked not to")
    deadline = time.monotonic() + _DOWNLOAD_SECONDS
    script = bytearray()
    for chunk in response.iter_raw():
        script += chunk
        if len(script) > MAX_BYTES:
            raise _download_error(url, f"it is larger than {MAX_BYTES:,} bytes")
        if time.monotonic() > deadline:
            raise _download_error(url, f"it took more than {_DOWNLOAD_SECONDS} seconds")
    if not script.strip():
        raise _download_error(url, "it is empty")
    if script.lstrip().startswith(b"<"):
        raise _download_error(url, "it is a web page, not a script")
    return bytes(script)


def _is_secure(url: "httpx2.URL") -> bool:
    """Whether the URL is https or on loopback, so that nobody on the network can change what comes from it."""
    if url.scheme != "http":
        return url.scheme == "https"
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"


def _redacted(url: "httpx2.URL") -> str:
    """The URL without its login and query, whatever their shape. A signed URL keeps its secret in the query."""
    path = url.raw_path.decode().partition("?")[0]
    return redact(f"{url.scheme}://{url.netloc.decode()}{path}") + (f"?{HIDDEN}" if url.query else "")


def _download_error(url: "httpx2.URL", reason: str) -> FleetError:
    return FleetError(f"{_redacted(url)}: {reason}. Nothing was run. {_REMEDY}")
