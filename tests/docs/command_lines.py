"""Parsing a page's command lines with the product's own parser, without running them.

A word in capitals is a placeholder. In a synopsis, everything in brackets is tried, and so is each side of `a|b`.
"""

import io
import re
import shlex
from contextlib import redirect_stdout
from functools import cache
from itertools import product, takewhile
from unittest.mock import patch

import click

from fleet.cli.main import COMMANDS, cli
from tests.docs.pages import ROOT

_PROGRAM = re.compile(r"(?:^|[\s(])(?:\S+/bin/|/path/to/)?autospec-fleet +(?=\S)")
_END = re.compile(r"#.*|[|&;]+|\d?[<>].*")
_FLAG = re.compile(r"--[a-z][\w-]*")
_PLACEHOLDER = re.compile(r"[A-Z][A-Z_]*")


def command_problems(page):
    for line, text, is_whole in _commands(page):
        try:
            for arguments in _readings(text):
                _parse(arguments, is_whole=is_whole)
        except click.ClickException as error:
            yield line, f"{text}: {error.format_message()}"
        except ValueError as error:
            yield line, f"{text}: {error}"


def flag_problems(page):
    """A flag that is named without its command must be one that the code knows, as its own or as another program's."""
    for span in page.spans:
        if (flag := _FLAG.match(span.text)) and flag[0] not in _flags_in_the_code():
            yield span.line, f"the code has no {flag[0]}. If it is another program's, put that program's name first."


@cache
def _flags_in_the_code():
    scripts = (path for path in (ROOT / "scripts").iterdir() if path.is_file())
    modules = (path for folder in ("fleet", "scripts", "tests/chaos") for path in (ROOT / folder).rglob("*.py"))
    return {flag for path in (*scripts, *modules) for flag in _FLAG.findall(path.read_text())}


def _commands(page):
    """Yield each command's line, its arguments, and whether it must be whole. Prose may leave arguments out."""
    for span in page.spans:
        if not re.match("[A-Z][a-z]", span.text):  # A sentence may name the program without calling it.
            yield from ((span.line, text, False) for text in _calls(span.text))
        if span.text.partition(" ")[0] in COMMANDS and re.search(r"[ \[]--\w", span.text):
            yield span.line, span.text, False
    for block in page.blocks:
        for line, text in enumerate(block.text.replace("\\\n", " ").splitlines(), start=block.line + 1):
            if text.startswith("$ ") or (block.info in ("sh", "crontab") and not text.startswith("#")):
                yield from ((line, call, True) for call in _calls(re.sub(r"\s+# .*", "", text)))
            else:
                yield from ((line, call, False) for call in re.findall(r"`autospec-fleet ([^`]+)`", text))


def _calls(text):
    for found in _PROGRAM.finditer(text):
        rest = text[found.end() :]
        yield rest.partition(")")[0] if found[0].startswith("(") else rest


def _readings(text):
    text = re.sub(r"\[[^]]*]", lambda option: option[0].replace(" | ", " "), text)
    words = (word.replace("...", "").strip("[]") for word in takewhile(_is_argument, shlex.split(text)))
    return product(*([word] if " " in word else word.split("|") for word in words if word))


def _is_argument(word):
    return not _END.fullmatch(word)


def _parse(arguments, *, is_whole):
    command, context, arguments = cli, None, list(arguments)
    # The reader's files are not here, and `--help` must not print.
    with (
        patch.object(click.File, "convert", return_value=None),
        patch.object(click.Path, "convert", return_value=None),
        redirect_stdout(io.StringIO()),
    ):
        try:
            while isinstance(command, click.Group):
                context = command.make_context(command.name, arguments, context)
                # Click has no public name for the subcommand's word.
                words = [*context._protected_args, *context.args]
                if not words or _PLACEHOLDER.fullmatch(words[0]):
                    return
                _, command, arguments = command.resolve_command(context, words)
            command.make_context(command.name, list(arguments), context)
        except click.exceptions.Exit:
            pass
        except (click.MissingParameter, click.exceptions.NoArgsIsHelpError):
            if is_whole:
                raise
        except click.BadOptionUsage as error:
            if is_whole or "requires" not in error.message:
                raise
        except click.BadParameter as error:
            if not any(_PLACEHOLDER.fullmatch(word) and word in error.message for word in arguments):
                raise
