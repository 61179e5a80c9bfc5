"""Reads JUnit XML as a stream. The libraries for it all build the whole tree first."""

from collections.abc import Iterable
from xml.parsers import expat

from fleet.evidence.reports.tally import NoReportError, Tally
from fleet.model.test_report import Verdict

MAX_DEPTH = 100
MAX_TAG = 8_000_000
_MAX_WORDS = 10_000
_KEPT = 2000


def read_junit(chunks: Iterable[bytes], tally: Tally) -> None:
    """Add a file's tests. One that is cut short or malformed leaves the tally incomplete."""
    document = _Document(tally)
    words: dict[str, str] = {}
    parser = expat.ParserCreate(intern=words)
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = document.start, document.end
    parser.CharacterDataHandler = document.text
    parser.StartDoctypeDeclHandler = _refuse_definitions
    size = 0
    try:
        for chunk in chunks:
            parser.Parse(chunk)
            size += len(chunk)
            # Expat holds in memory the whole of an unfinished tag, and every name of a tag or an attribute.
            if size - parser.CurrentByteIndex > MAX_TAG or len(words) > _MAX_WORDS:
                raise NoReportError("a test report has a tag that is too large, or too many kinds of tag")
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError):  # The last two are for an encoding that Expat cannot read.
        tally.has_runner, tally.is_complete = True, False


def _refuse_definitions(_name: str, _system: str | None, _public: str | None, has_definitions: bool) -> None:
    if has_definitions:
        raise NoReportError("a test report has a DTD, which could define entities")


class _Document:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._suites: list[str] = []  # The name of the nearest suite, for each open element.
        self._name = self._message = ""
        self._verdict = Verdict.PASSED
        self._wants_text = self._is_unloadable = self._is_in_test = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._suites) >= MAX_DEPTH:
            raise NoReportError("a test report is nested too deeply")
        suite = self._suites[-1] if self._suites else ""
        if tag in ("testsuite", "testsuites"):
            self._tally.has_runner = True
            suite = attributes.get("name", "")[:_KEPT] if tag == "testsuite" else ""
        elif tag == "testcase":
            if self._is_in_test:
                raise NoReportError("a test report has a test inside another")
            self._is_in_test = True
            owner = attributes.get("classname", suite)[:_KEPT]
            name = attributes.get("name", "")[:_KEPT]
            self._name = "::".join(filter(None, (owner, name)))
            is_disabled = attributes.get("status") in ("notrun", "disabled", "skipped")
            self._verdict, self._message = Verdict.SKIPPED if is_disabled else Verdict.PASSED, ""
            # So Surefire and Gradle name the failure of a whole class.
            self._is_unloadable = name in ("", "initializationError", "classMethod")
        elif tag in ("failure", "error") and not self._is_in_test:
            self._tally.add_unloadable(suite, attributes.get("message", ""))
        elif tag in ("failure", "error") and self._verdict is not Verdict.FAILED:
            self._verdict, self._message = Verdict.FAILED, attributes.get("message", "")[:_KEPT]
            self._wants_text = not self._message
            if self._message == "collection failure":  # pytest's words for a file that it cannot import.
                self._is_unloadable = True
        elif tag == "skipped" and self._verdict is Verdict.PASSED:
            self._verdict = Verdict.SKIPPED
        self._suites.append(suite)

    def text(self, text: str) -> None:
        if self._wants_text and len(self._message) < _KEPT:
            self._message += text[:_KEPT]

    def end(self, tag: str) -> None:
        self._suites.pop()
        self._wants_text = False
        if tag == "testcase":
            self._is_in_test = False
            self._tally.add(self._name, self._verdict, " ".join(self._message.strip().splitlines()[:2]))
            if self._is_unloadable and self._verdict is Verdict.FAILED:
                self._tally.is_complete = False
