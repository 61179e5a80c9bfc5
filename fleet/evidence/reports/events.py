"""Reads what the hooks inside Python's and Node's test runners wrote.

Each run of a runner makes one file as it starts. A line holds a word, a name and a message, with tabs between:

    started                   the first line
    passed, failed, skipped   a test's verdict
    unloadable                a file or a fixture that kept its tests from starting
    complete                  every test has its verdict
    stopped                   the runner ended before that
    idle                      the runner was not asked to run tests, as with `--version`
"""

from collections.abc import Iterable

from fleet.evidence.reports.tally import Tally
from fleet.model.test_report import Verdict

_VERDICTS = {verdict.value: verdict for verdict in Verdict}
_WORDS = {*_VERDICTS, "started", "unloadable", "complete", "stopped", "idle"}


def read_events(lines: Iterable[str], tally: Tally) -> None:
    word = ""
    for line in lines:
        word, *fields = line.split("\t")
        if len(fields) != 2 or word not in _WORDS:  # A full disk can cut a line short, and the next then joins it.
            word, tally.is_complete = "", False
            continue
        name, message = fields
        if word in _VERDICTS:
            tally.add(name, _VERDICTS[word], message)
        elif word == "unloadable":
            tally.add_unloadable(name, message)
    if word != "idle":
        tally.has_runner = True
        tally.is_complete &= word == "complete"
