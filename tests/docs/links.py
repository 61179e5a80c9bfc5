"""Following the links of a page, and the paths that pages and source files name."""

import re
from urllib.parse import unquote, urlsplit

from tests.docs.pages import ROOT, read_page

_PAGE = re.compile(r"(?<![\w./-])docs/[\w/-]+\.md(?:#[\w-]+)?")
_OWN_PATH = re.compile(r"(?<![\w./~$-])(?:scripts/[\w./-]*\w|fleet/[\w/-]+\.(?:py|sql|md))(?![\w/*])")
_OWN_TEST = re.compile(r"(?<![\w./~$-])tests/\w+/[\w/]+\.py")
"""Ours are all in subfolders, so `tests/test_cart.py` is left to examples."""
_MODULE = re.compile(r"[\w/]+\.py|(?:\w+/)+")
_ARCHITECTURE = "architecture.md"
"""This page names modules and packages by the end of their paths. Elsewhere, such a name is of a user's file."""


def link_problems(page):
    for link in page.links:
        if not urlsplit(link.text).scheme and (problem := _follow(link.text, page.path.parent, page.path)):
            yield link.line, problem


def path_problems(page):
    for span in page.spans:
        yield from ((span.line, problem) for problem in _missing(span.text, _PAGE, _OWN_PATH, _OWN_TEST))
        if page.path.name == _ARCHITECTURE and _MODULE.fullmatch(span.text) and not _is_in_the_source(span.text):
            yield span.line, f"{span.text} is not in the source."
    for block in page.blocks:
        if block.info in ("sh", "crontab"):
            yield from ((block.line, problem) for problem in _missing(block.text, _OWN_PATH))


def source_problems(path):
    """The pages, scripts and modules that a source file's comments and messages name, and that do not exist."""
    for line, text in enumerate(path.read_text().splitlines(), start=1):
        yield from ((line, problem) for problem in _missing(text, _PAGE, _OWN_PATH))


def _missing(text, *patterns):
    return filter(None, (_follow(name, ROOT) for pattern in patterns for name in pattern.findall(text)))


def _follow(target, folder, own_page=None):
    name, _, anchor = unquote(target).partition("#")
    path = (folder / name).resolve() if name else own_page
    if not path.exists():
        return f"{name} does not exist."
    if anchor and (path.suffix != ".md" or anchor not in read_page(path).anchors):
        return f"{path.name} has no heading #{anchor}."
    return None


def _is_in_the_source(name):
    return (ROOT / name).exists() or any((ROOT / "fleet").rglob(name))
