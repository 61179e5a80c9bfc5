"""Looks for input on which a parser's time runs away: a short piece of its own syntax, many times over.

It measures time, so only `scripts/fuzz` runs it.
"""

import gc
import random
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from fleet.config.document import parse_document
from fleet.evidence import manifests
from fleet.harness.resets import stated_reset
from fleet.model.address import parse_address
from fleet.model.routing import TaskText
from fleet.model.secrets import Redactor
from fleet.model.text import printable
from fleet.routing.directives import stated
from fleet.routing.html_comments import without_html_comments
from fleet.routing.reading import read
from fleet.sandbox.network.messages import HttpError
from fleet.trackers import closing, rules
from fleet.trackers.commands import command_in
from fleet.worker.agent_report import read_report
from tests.fuzz import test_proxy, test_test_reports, yaml_files

LENGTH = 60_000
"""About the most that GitHub allows in an issue, and the proxy in a request's head."""
LIMIT = 3.0
"""Seconds of CPU, after which an input is given up."""
NOTICEABLE = 0.2
MOST_GROWTH = 10
"""How many times as long an input may take as a quarter of it does. Linear time gives 4, and quadratic time 16."""
RANDOM_UNITS = 30

MARKDOWN = [
    *'`<>[]()\\|-#*!~"\n\t a',
    *("``", "\\``", "```", "<!--", "-->", "<a ", "<pre>", "> ", "- ", "](", "[a]: ", "[a\n", "> a\nb\n", "a|b\n-|-\n"),
]
REFERENCES = [*"\n -", "depends on ", "fixes ", "#1", "a/", "a.", "http://", "ENG-1", ", ", "\n## Dependencies\n"]
REPORTS = [*"\t\n <>&", "--- FAIL: ", "=== RUN ", "test ", " ... ", " (", "a/", "<a>", "1"]


def agent_report(text):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(f'{{"summary": "{text}", "behaviour_changes": "{text}"}}')
        file.flush()
        read_report(Path(file.name), Redactor())


def issue(text):
    read("Title", text)
    list(stated(TaskText("Title", f"{text} /tier heavy")))
    references(f"{text} depends on #1")


def references(text):
    closing.closed_issues("", text), closing.closed_on_gitlab("", text)
    rules.dependencies("o/r", text, as_the_suite_reads=False), rules.keyed_dependencies("o/r", text)


def report_of(runner):
    """Reads the text in the middle of a report, in lines as long as the collector passes on."""
    longest = 2000 if runner is test_test_reports.cargo else 16_384

    def read_in_report(text):
        lines = "\n".join(text[start : start + longest] for start in range(0, len(text), longest))
        results = {"a": test_test_reports.FAILED}
        test_test_reports.read(runner, test_test_reports.written(runner, results, lines))

    return read_in_report


def request(text):
    for start in ("GET http://", "CONNECT ", "GET http://a/ HTTP/1.1\r\n"):
        test_proxy.sent_on(f"{start}{text} HTTP/1.1\r\n\r\n".encode(), lambda body: [body])


PARSERS = {
    "config": (lambda text: parse_document(f"a: {text}".encode(), "f"), yaml_files.PIECES),
    "issue": (issue, MARKDOWN),
    "hidden comments": (lambda text: without_html_comments(f"a {text} <!-- -->"), MARKDOWN),
    "references": (references, REFERENCES),
    "command": (lambda text: command_in(f"{text}x"), ["\n", " ", "\r\n", "/fleet", "/fleet "]),
    "agent's report": (agent_report, [*"- a", "no ", "\\n", "\\u001b[", "1;"]),
    **{
        runner.__name__: (report_of(runner), REPORTS)
        for runner in (test_test_reports.junit, test_test_reports.go, test_test_reports.cargo)
    },
    "request": (request, [*"a@:.[]/%0 \t", "a:b\r\n", "é"]),
    "answer": (
        lambda text: test_proxy.relayed([f"HTTP/1.1 200 OK\r\n{text}\r\n\r\n".encode()]),
        ["connection:", "a\n", "\r"],
    ),
    "redaction": (
        lambda text: Redactor().text(printable(text)),
        [*"a:@?&=\\ \n", "://", "sk-", "sk-admin-", "ghs_1_", "TOKEN=", "-----BEGIN PRIVATE KEY-----", "\x1b[", "1;"],
    ),
    "repo's URL": (lambda text: parse_address(f"https://{text}", Path("/")), [*"a/@:.-", "a/", "issues/", "_git/"]),
    "manifest": (
        lambda text: [
            manifests.reader_for(name)(text, {"make"}) for name in ("Makefile", "setup.cfg", "vite.config.js")
        ],
        [*"a[]: =\n\t", "test", "a:\n", "\ta\n"],
    ),
    "limit's end": (lambda text: stated_reset(text, 0), ["try again in ", "1", "1s", " ", "and "]),
}


class TooSlowError(BaseException):
    """It is no `Exception`, so that no parser catches it."""


def check(seed):
    """Print each parser's slowest input and any that ran away, and return whether none did."""
    chance, runaways = random.Random(seed), 0
    for name, (parse, pieces) in PARSERS.items():
        units = {*pieces, *("".join(chance.choices(pieces, k=chance.randint(2, 3))) for _ in range(RANDOM_UNITS))}
        times = {unit: _seconds(parse, unit, LENGTH) for unit in units}
        print(f"{name}: {len(times)} long inputs, of which the slowest took {max(times.values()):.2f} s")
        for unit, seconds in times.items():
            if seconds > NOTICEABLE and _runs_away(parse, unit):
                print(f"  FAILED: the time runs away for {unit!r} many times over ({seconds:.2f} s)")
                runaways += 1
    return not runaways


def _runs_away(parse, unit):
    whole, quarter = (min(_seconds(parse, unit, length) for _ in range(2)) for length in (LENGTH, LENGTH // 4))
    return whole >= LIMIT or whole > MOST_GROWTH * quarter


def _seconds(parse, unit, length):
    def interrupt(*_):
        raise TooSlowError

    signal.signal(signal.SIGPROF, interrupt)
    gc.disable()  # A collection takes as long as the heap is large, whatever the parser does.
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, 1.1 * LIMIT)
    with suppress(TooSlowError, ValueError, HttpError):
        parse(unit * (length // len(unit)))
    signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - start
    gc.enable()
    return seconds
