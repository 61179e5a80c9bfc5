"""The HOME that a sandbox gives to a clone's commands: empty, but for links to toolchains and the mirror settings."""

import os
import pwd
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fleet.model.sandbox import SANDBOX_HOME
from fleet.sandbox.toolchains import usual_place

_MIRROR_SETTINGS = {
    ".npmrc": "$NPM_CONFIG_USERCONFIG",
    ".yarnrc": "",
    ".yarnrc.yml": "",
    ".config/pip/pip.conf": "$PIP_CONFIG_FILE",
    ".pip/pip.conf": "",
    ".config/uv/uv.toml": "",
    ".cargo/config.toml": "$CARGO_HOME/config.toml",
    ".config/go/env": "",
    ".condarc": "",
    ".config/mise/config.toml": "$MISE_CONFIG_DIR/config.toml",
}
"""The files that name a registry's mirror or a tool's version, each with the variable that moves it."""
_SECRET_KEY = rb"""(auth|token|passw|secret|key)\w*["']?[ \t]*"""
_LEFT_OUT = [
    re.compile(pattern)
    for pattern in (
        rb"(?<=://)[^/\s]*@|/t/[^/\s]+(?=/)",  # A login in a URL, and conda's token there.
        rb"(?i),[ \t]*[\w-]*" + _SECRET_KEY + rb"""=[ \t]*["'].*?["']""",  # One in an inline table.
        rb"(?im)^[^=\n]*?" + _SECRET_KEY + rb"[=: ].*\n?",
        rb"(?im)^.*\{[ \t]*[\w-]*" + _SECRET_KEY + rb"=.*\n?",
        rb"(?m)^\[\[?env\b.*\n?(?:(?!\[).*\n?)*",  # The variables that mise and Cargo set.
        # These name folders, and a proxy, that cannot be reached from inside.
        rb"(?im)^[ \t]*(GOPATH|GO\w*CACHE|prefix|cache|cache-dir|store-dir|target-dir)[ \t]*=.*\n?",
        rb"(?im)^[ \t]*(https?|no)?[-_]?proxy(_servers)?[ \t]*[=: ].*\n?(?:[ \t]+https?:.*\n?)*",
    )
]


def create_home(home: Path, links: Mapping[Path, Path], env: Mapping[str, str]) -> None:
    """Make a new HOME. `links` has a target for each of their paths, which are relative to it."""
    home.mkdir(mode=0o700, parents=True)
    for name, target in sorted(links.items()):
        if is_free(home, name):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).symlink_to(target)
    for file, moved in _MIRROR_SETTINGS.items():
        variable, _, rest = moved.removeprefix("$").partition("/")
        source = Path(env[variable], rest) if env.get(variable) else usual_place(file, env)
        with suppress(OSError):
            if is_free(home, Path(file)):
                settings = without_credentials(source.read_bytes())
                (home / file).parent.mkdir(parents=True, exist_ok=True)
                (home / file).write_bytes(settings)


def without_credentials(settings: bytes) -> bytes:
    """A package manager's settings, less its logins and less what would not work in the sandbox."""
    for pattern in _LEFT_OUT:
        settings = pattern.sub(b"", settings)
    return settings


def is_free(home: Path, name: Path) -> bool:
    """Whether nothing is at this path in HOME yet, and no link leads it elsewhere."""
    return not os.path.lexists(home / name) and not any((home / above).is_symlink() for above in name.parents)


def user_database() -> str:
    """An /etc/passwd that gives our user the sandbox's HOME, since Java and ssh ask there and not the variable."""
    try:
        ours = pwd.getpwuid(os.getuid())
        name, shell = ours.pw_name, ours.pw_shell
    except KeyError:
        name, shell = "fleet", "/bin/sh"
    others = [
        line for line in Path("/etc/passwd").read_text(errors="replace").splitlines() if line.split(":")[0] != name
    ]
    return "\n".join([f"{name}:x:{os.getuid()}:{os.getgid()}::{SANDBOX_HOME}:{shell}", *others, ""])
