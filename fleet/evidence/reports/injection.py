"""Puts the hooks where the test runners will find them.

No runner is given an argument, since one can clash with the command's own: a second `--test-reporter` fails Node, and
`GOFLAGS=-json` makes `go vet` pass. A hook that is lost on the way only means that there is no report.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fleet.evidence.reports.tally import NoReportError
from fleet.model.settings import Command
from fleet.process.files import open_regular

# Read on import, so that an upgrade during a run cannot mix two releases.
_HOOKS = {path.name: path.read_bytes() for path in Path(__file__).with_name("hooks").glob("*.*") if path.is_file()}

_PROGRAMS = {"PYTHONPATH": ("python", "python3", "pytest"), "NODE_OPTIONS": ("node",)}
_USUAL_SCRIPTS = ("GNUmakefile", "Makefile", "makefile", "package.json", "justfile")
_MAX_SCRIPTS, _MAX_SCRIPT_SIZE = 30, 100_000
# After the hooks, an empty value would put the working folder on Python's path, so only these values get them.
_NEVER_EMPTY = r"""["']?(?:[\w./~]|\$\{?PWD\b|\$\(pwd\))"""
# The start of a value that a command gives PYTHONPATH. Quoted text is matched only so that it is passed over.
_SETS_PYTHONPATH = re.compile(
    rf"""(?P<assignment>(?:^|[;&|(\n])\s*(?:(?:env|export) +)?(?:\w+=[^\s'"]* +)*PYTHONPATH=(?={_NEVER_EMPTY}))"""
    r"""|\\.|'[^']*'|"(?:\\.|[^"\\])*"|<<[\s\S]*"""
)


def inject(verify: Command, clone: Path, scratch: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Write the hooks into `scratch`, and return the variables that lead to them. Both paths are absolute."""
    if re.search(r"""[:"'\\\n]""", str(scratch)):
        raise NoReportError(
            "the path of the state folder has a colon, a quote or a backslash, "
            "so the fleet cannot attach to the test runner"
        )
    hooks, shims = scratch / "hooks", scratch / "bin"
    for folder in (hooks, shims, scratch / "events", scratch / "go"):
        folder.mkdir()
    for name, content in _HOOKS.items():
        (hooks / name).write_bytes(content)
    (hooks / "clone").write_bytes(os.fsencode(clone))

    scripts = _scripts_of(verify, clone)
    additions = {"PYTHONPATH": (str(hooks), ":"), "NODE_OPTIONS": (f'--require "{hooks}/preload.cjs"', " ")}
    if re.search(r"--(experimental-)?permission\b", f"{scripts} {env.get('NODE_OPTIONS', '')}"):
        del additions["NODE_OPTIONS"]  # Node would be refused the hook's file, and stop.
    overlay: dict[str, str] = {}
    shimmed = ["go"]
    for variable, (addition, separator) in additions.items():
        if env.get(variable):
            overlay[variable] = f"{addition}{separator}{env[variable]}"
        elif not _is_read(variable, scripts):
            overlay[variable] = addition
        if variable in scripts:  # It may be replaced, so the hook is added again as the program starts.
            shimmed += _PROGRAMS[variable]
    for name in shimmed:
        if found := shutil.which(name, path=env.get("PATH", "")):
            _write_shim(shims / name, hooks, Path(found))
            overlay["PATH"] = f"{shims}:{env['PATH']}"
    return overlay


def keep_python_hook(verify: Command, clone: Path, scratch: Path) -> Command:
    """Return the command with the hooks put first in each PYTHONPATH that it sets, unless a script reads that.

    The shims on PATH do that for `python`, but not for a program named by its path, such as `.venv/bin/pytest`.
    """
    if verify[:2] != ("sh", "-c") or len(verify) != 3 or _is_read("PYTHONPATH", _scripts_of(verify, clone)):
        return verify
    hooks = f"{shlex.quote(str(scratch / 'hooks'))}:"
    return (*verify[:2], _SETS_PYTHONPATH.sub(lambda found: found[0] + hooks * bool(found["assignment"]), verify[2]))


def _write_shim(path: Path, hooks: Path, program: Path) -> None:
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec /bin/sh {shlex.quote(str(hooks))}/shim.sh {path.name} "$@"\n'))
    path.chmod(0o755)
    if path.name == "go" and (formatter := program.with_name("gofmt")).exists():
        path.with_name("gofmt").symlink_to(formatter.absolute())  # Scripts look for it beside `go`.


def _is_read(variable: str, scripts: str) -> bool:
    """Whether a script could act differently because the variable is set, as with `PYTHONPATH ?= src`."""
    return bool(re.search(rf"(\$[{{(]?|ifn?def |-e |--env[ =]){variable}\b|{variable}[ \t]*\?=", scripts))


def _scripts_of(verify: Command, clone: Path) -> str:
    """The command, with the text of the makefile and of the scripts that it names."""
    texts = [" ".join(verify)]
    waiting = [*_USUAL_SCRIPTS, *re.findall(r"[\w./-]+", texts[0])]
    seen: set[str] = set()
    while waiting and len(texts) < _MAX_SCRIPTS and len(seen) < 1000:
        if (name := waiting.pop(0)) not in seen:
            seen.add(name)
            with suppress(OSError, RuntimeError):
                if (path := (clone / name).resolve()).is_relative_to(clone):
                    with open_regular(path) as file:
                        texts.append(file.read(_MAX_SCRIPT_SIZE).decode(errors="replace"))
                    words = re.findall(r"[\w./-]+", texts[-1])
                    waiting += [word for word in words if word.endswith((".sh", ".mk")) or "scripts/" in word]
    return "\n".join(texts)
