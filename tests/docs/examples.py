"""Loading a page's config examples as the product would. No marker skips one.

The words after the opening fence say what a block is:

    yaml            A fleet file. One that lists no repo is a fragment, and gets a builtin repo.
    yaml repo       The keys of one repo's entry.
    yaml node       A node file.
    yaml profiles   The autospec suite's profiles file.
"""

import json
import re
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

from fleet.config.load import load
from fleet.config.schema import FleetFile, NodeFile, RepoEntry
from fleet.model.config import Sources
from fleet.model.errors import ConfigError

_OTHER_LANGUAGES = ("sh", "console", "crontab", "json", "text", "markdown", "diff", "toml", "ini", "python")
_CONFIG_KEYS = {*FleetFile.model_fields, *RepoEntry.model_fields, *NodeFile.model_fields}
_URL = "https://github.com/org/web-shop.git"
_FLEET = f"worker: builtin\nrepos: [{_URL}]\n"


def example_problems(page):
    for block in page.blocks:
        try:
            _check(block)
        except (ConfigError, ValueError) as error:
            yield block.line, str(error)


def _check(block):
    text = textwrap.dedent(block.text)
    keys = set(re.findall(r"^(\w+):(?: |$)", text, re.MULTILINE))
    match block.info:
        case "yaml" if "repos" in keys:
            _load(text)
        case "yaml":
            _load(text + (f"repos: [{_URL}]\n" if "worker" in keys else _FLEET))
        case "yaml repo":
            url = "" if "url" in keys else f"url: {_URL}\n"
            _load(f"worker: builtin\nrepos:\n  -\n{textwrap.indent(url + text, '    ')}")
        case "yaml node":
            _load(_FLEET, node=text)
        case "yaml profiles":
            _load(_FLEET, profiles=text)
        case other if other not in _OTHER_LANGUAGES:
            raise ValueError(f'"{other}" is no known kind of block. Name its language after the opening fence.')
        case other if keys and keys <= _CONFIG_KEYS:
            raise ValueError(f"this {other} block looks like config. Mark it as yaml.")
        case "json":
            json.loads(text)


def _load(fleet, node="", profiles=""):
    with TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("fleet.yml", "node.yml", "profiles.yml")]
        for path, text in zip(paths, (fleet, node, profiles), strict=True):
            if text:
                path.write_text(text)
        load(Sources(*paths), needs_store=False)
