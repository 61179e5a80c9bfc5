"""Following `verify` through the scripts, makefiles and package scripts that it calls. Pure."""

import posixpath
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from fnmatch import fnmatchcase

from fleet.evidence.layout import RepoTestLayout, programs_in
from fleet.evidence.manifests import package_scripts, recipes, words_of

_MOST_FILES = 100
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_INCLUDE = re.compile(r"(?m)^ *[-s]?include +(.+)$")
_LEADING_VARIABLE = re.compile(r"""\$\([^)]*\)+["']?/|\$\{[^}]*\}["']?/|\$\w+["']?/""")
# A test script also runs the product, which the change is free to edit. These tell the two apart.
_TOOLING = re.compile(
    r"(?i)(^|/)(\.?ci|tools?|scripts?|hack)/|(^|[/_.-])(tests?|checks?|lint|unit|verify|ci|e2e)($|[_.-])"
)
_RUNS_TESTS = re.compile(
    r"\b(pytest|unittest|tox|nox|jest|vitest|mocha|ctest|bats|rspec|phpunit|\w+ (run )?test)\b|--test\b"
)


def follow(layout: RepoTestLayout, files: Collection[str], read: Callable[[str], str]) -> RepoTestLayout:
    """The layout, with all that its `verify` reaches among these files of the base."""
    scripts: set[str] = set()
    makefiles: set[str] = set()
    commands, seen = [layout.verify], set[str]()
    waiting = [(layout.verify, "")]

    def reach(key: str, text: str, folder: str) -> None:
        if key not in seen and len(seen) < _MOST_FILES:
            seen.add(key)
            commands.append(text)
            waiting.append((text, folder))

    while waiting:
        text, folder = waiting.pop()
        words, plain = words_of(text), _LEADING_VARIABLE.sub("./", text)
        for path in (found for name in programs_in(plain) if (found := _locate(name, folder, files))):
            if layout.is_named_as_test(path):
                continue
            source = read(path)
            is_shell = path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*sh\b", source))
            if _TOOLING.search(path) or (is_shell and _RUNS_TESTS.search(source)):
                scripts.add(path)
            if is_shell:
                reach(path, source, posixpath.dirname(path))
        for first in _makefiles_called(plain, folder, files) if words & {"make", "gmake", "MAKE"} else ():
            parts = _with_includes(first, files, read)
            makefiles.update(parts)
            for name, rule in recipes("\n".join(map(read, parts)), words | {"make"}).items():
                reach(f"{first}:{name}", re.sub(r"(?m)^\t[@+-]*", "", rule), posixpath.dirname(first))
        if words & {"npm", "yarn", "pnpm", "bun"} and "package.json" in files:
            for name, script in package_scripts(read("package.json"), words).items():
                reach(f"package.json:{name}", script, "")
    return replace(layout, scripts=frozenset(scripts), makefiles=frozenset(makefiles), commands="\n".join(commands))


def _locate(name: str, folder: str, files: Collection[str]) -> str | None:
    """The file that a command means. A script may have changed to its own folder, or may not."""
    places = (posixpath.normpath(posixpath.join(start, name)) for start in ("", folder))
    return next((place for place in places if place in files), None)


def _makefiles_called(text: str, folder: str, files: Collection[str]) -> list[str]:
    folders = ("", *re.findall(r"(?:-C|\bcd) +([\w./-]+)", text))
    names = re.findall(r"-f +([\w./-]+)", text) + list(_MAKEFILES)
    return sorted(
        {found for there in folders for name in names if (found := _locate(posixpath.join(there, name), folder, files))}
    )


def _with_includes(makefile: str, files: Collection[str], read: Callable[[str], str]) -> list[str]:
    parts = [makefile]
    for part in parts:
        for word in " ".join(_INCLUDE.findall(_LEADING_VARIABLE.sub("./", read(part)))).split():
            pattern = posixpath.normpath(posixpath.join(posixpath.dirname(makefile), word.rstrip(")")))
            matches = [path for path in files if fnmatchcase(path, pattern)] if "*" in pattern else [pattern]
            parts += [path for path in matches if path in files and path not in parts][: _MOST_FILES - len(parts)]
    return parts
