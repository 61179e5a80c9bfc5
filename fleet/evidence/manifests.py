"""The part of a manifest or a Makefile that decides how tests run. Pure.

Adding a dependency is everyday work, so only that part of such a file is compared.
"""

import json
import posixpath
import re
from collections.abc import Callable, Collection

PartReader = Callable[[str, set[str]], object]
"""Extracts a file's test settings, given its text and the words of `verify`. The result is empty if it has none."""

_DECIDE_FAILURE = (".IGNORE", "SHELL", ".SHELLFLAGS", "MAKEFLAGS")
"""What changes, for every rule of a makefile, whether a failing command fails it."""
_TEST_TARGET = r"(?:pre|post)?test(?:s|[:_-].*)?|check"


def reader_for(path: str, makefiles: Collection[str] = ()) -> PartReader | None:
    name = posixpath.basename(path)
    if name == "package.json":
        return _package
    if name in ("pyproject.toml", "setup.cfg", "Cargo.toml"):
        return _sections
    if name.lower() in ("makefile", "gnumakefile", "justfile") or path in makefiles:
        return recipes
    return _vite if name.startswith("vite.config.") else None


def words_of(command: str) -> set[str]:
    return set(re.findall(r"\w[\w:.-]*", command))


def package_scripts(text: str, verify: set[str]) -> dict[str, str]:
    """The scripts of a `package.json` that tests reach."""
    try:
        scripts = json.loads(text.removeprefix("\ufeff")).get("scripts", {})
        return _reachable({name: str(command) for name, command in scripts.items()}, verify)
    except (ValueError, AttributeError, RecursionError):
        return {}


def _package(text: str, verify: set[str]) -> object:
    try:
        package = json.loads(text.removeprefix("\ufeff") or "{}")
        runners = {key: package[key] for key in ("jest", "mocha", "ava", "tap", "c8", "nyc") if key in package}
    except (ValueError, TypeError, RecursionError):
        return text
    return package_scripts(text, verify) | runners


def _sections(text: str, _: set[str]) -> object:
    kept, is_inside = [], False
    for line in map(str.strip, text.splitlines()):
        if re.fullmatch(r"\[[\w.:\"'\[\] -]+\]\s*(?:#.*)?", line):
            is_inside = bool(re.match(r"\[+ *(?:tool[.:])?(?:pytest|coverage|tox|testenv|test\])", line))
        is_switch = re.match(r"(?:test|doctest|autotests|harness) *= *false|default-members|(?:tool\.)?pytest\.", line)
        if line and not line.startswith("#") and (is_inside or is_switch):
            kept.append(line)
    return kept


def recipes(text: str, verify: set[str]) -> dict[str, str]:
    """The rules of a Makefile that tests reach. Variables count as rules, so those that a recipe uses are included."""
    rules: dict[str, str] = {}
    names: list[str] = []
    for line in text.splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not line[0].isspace():
            head = re.match(r"([\w ./-]+)[?+]?[:=]", line)
            names = head[1].split() if head else []
        for name in names:
            rules[name] = f"{rules.get(name, '')}{line}\n"
    # A bare `make` runs the first rule.
    first = [name for name, rule in rules.items() if name[0] != "." and "=" not in rule.partition("\n")[0]][:1]
    reached = _reachable(rules, verify.union(first) if "make" in verify and verify.isdisjoint(rules) else verify)
    return reached | {name: rules[name] for name in _DECIDE_FAILURE if name in rules}


def _vite(text: str, _: set[str]) -> object:
    found = re.search(r"\btest\s*:.*", text, re.DOTALL)
    return found and found[0].split()


def _reachable(commands: dict[str, str], verify: set[str]) -> dict[str, str]:
    """The test commands, those that `verify` names, and all that these name in turn."""
    reached: dict[str, str] = {}
    waiting = [name for name in commands if name in verify or re.fullmatch(_TEST_TARGET, name)]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached[name] = commands[name]
            waiting += words_of(commands[name]) & commands.keys()
    return reached
