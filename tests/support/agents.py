"""The real Claude Code, Codex and OpenCode, at their pinned versions, cut off from all but loopback."""

import ctypes
import fcntl
import platform
import shutil
import socket
import struct
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.waiting import missing

HARNESSES = ("claude", "codex", "opencode")

_MODULES = Path(__file__).parents[2] / ".test-tools" / "agents" / "node_modules"
_PLATFORM = f"{sys.platform}-{'arm64' if platform.machine() in ('aarch64', 'arm64') else 'x64'}"
_PROGRAMS = {
    "claude": _MODULES / f"@anthropic-ai/claude-code-{_PLATFORM}/claude",
    "codex": _MODULES / "@openai/codex/bin/codex.js",
    "opencode": _MODULES / f"opencode-{_PLATFORM}/bin/opencode",
    "opencode2": _MODULES / f"@opencode/cli-{_PLATFORM}/bin/opencode",
}
_SWITCHES = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"),
    *("OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD", "OPENCODE_DISABLE_DEFAULT_PLUGINS"),
)
_CODEX_CONFIG = """\
analytics.enabled = false
feedback.enabled = false
features = {plugins = false, remote_plugin = false, apps = false, api_key_model_discovery = false}
"""
_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1

PASS_ENV = (*_SWITCHES, "npm_config_registry")
"""What a profile must pass on to keep the programs quiet."""


def put_on_path(fleet, harness):
    """`harness` may also be "opencode2", which puts version 2 there as `opencode`."""
    programs = {harness.removesuffix("2"): _PROGRAMS[harness]}
    if not _PROGRAMS[harness].exists():
        missing(f"{harness} is not installed; run scripts/install-test-tools agents")
    if harness == "codex":
        programs["node"] = shutil.which("node") or missing("Codex needs Node")
    folder = fleet.root / "agents"
    folder.mkdir()
    for name, program in programs.items():
        (folder / name).symlink_to(program)
    fleet.env["PATH"] = f"{folder}:{fleet.env['PATH']}"


def install(fleet, harness, server_url):
    """Put one program on the fleet's PATH. Whatever else it asks the network for goes to our server, and fails."""
    put_on_path(fleet, harness)
    if harness == "codex":
        (fleet.home / ".codex").mkdir()
        (fleet.home / ".codex" / "config.toml").write_text(_CODEX_CONFIG)
    (fleet.root / "tmp").mkdir()
    fleet.env |= {
        "TMPDIR": str(fleet.root / "tmp"),
        "npm_config_registry": f"{server_url}/npm/",
        **dict.fromkeys(_SWITCHES, "1"),
        **dict.fromkeys(("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"), server_url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
    }


def processes_of(fleet):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(fleet.home):
                found.append(process.cmdline())
    return found


@contextmanager
def loopback_only():
    """Where we may, move this thread, and all that it starts, to a network that has only loopback."""
    libc = ctypes.CDLL(None)
    if sys.platform != "linux":
        yield
        return
    with Path("/proc/thread-self/ns/net").open() as usual:
        is_moved = libc.unshare(_CLONE_NEWNET) == 0
        try:
            if is_moved:
                with socket.socket() as handle:
                    fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            assert not is_moved or libc.setns(usual.fileno(), _CLONE_NEWNET) == 0


def refused_by_claude(fleet, status, words):
    """A stand-in for Claude Code, which ends as the real one does on that answer from its API."""
    program = fleet.root / "bin" / "claude"
    program.parent.mkdir()
    event = f'{{"type":"result","subtype":"success","is_error":true,"api_error_status":{status},"result":"{words}"}}'
    program.write_text(f"#!/bin/sh\ncat > /dev/null\necho '{event}'\nexit 1\n")
    program.chmod(0o755)
    fleet.env["PATH"] = f"{program.parent}:{fleet.env['PATH']}"
