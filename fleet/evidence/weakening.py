"""The ways of weakening the tests that running the base's versions of them cannot show. Pure.

That check sees an edit only if the edit hides a failure, and only in a file that can be put back.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto

from fleet.evidence.layout import RepoTestLayout
from fleet.evidence.manifests import reader_for, words_of
from fleet.evidence.outline import SourceBlock, SourceOutline, is_source, outline
from fleet.model.frozen import frozen
from fleet.model.text import first_few, one_line

_MIN_SIMILARITY = 0.7
"""The share of its words that a test must keep, to count as renamed and edited rather than as deleted."""
_MOST_COMPARISONS = 250_000


class WeakeningKind(Enum):
    """What was weakened. It decides whether the checks or the agent's report can excuse that."""

    TESTS = auto()
    INLINE_TESTS = auto()
    """Tests inside a source file, as in Rust, which cannot be put back without the source."""
    CONFIGURATION = auto()
    """A runner's own file, whose effect shows in test reports."""
    COMMANDS = auto()


@frozen
class Weakening:
    kind: WeakeningKind
    clause: str
    path: str = ""
    tests: tuple[str, ...] = ()
    """The tests in that file that it is about, if it is about single ones."""


@frozen
class Edit:
    """One file's text before and after a change. A text is None where the file does not exist."""

    path: str
    old: str | None
    new: str | None


def matters(path: str, layout: RepoTestLayout) -> bool:
    """Whether `weakenings` has any use for the file."""
    return bool(layout.control(path) or reader_for(path, layout.makefiles)) or _may_hold_tests(path, layout)


def weakenings(edits: Iterable[Edit], layout: RepoTestLayout) -> list[Weakening]:
    """Describe each way in which the edits weaken the tests, in one clause that names the file."""
    found = []
    old: dict[str, SourceOutline] = {}
    new: dict[str, SourceOutline] = {}
    for edit in edits:
        path = edit.path
        if control := layout.control(path):
            verb = "added" if edit.old is None else "deleted" if edit.new is None else "edited"
            kind = WeakeningKind.CONFIGURATION if layout.is_configuration(path) else WeakeningKind.COMMANDS
            found.append(Weakening(kind, f"{control} {path} was {verb}"))
        elif read := reader_for(path, layout.makefiles):
            words = words_of(layout.commands or layout.verify)
            before, after = (read(text or "", words) for text in (edit.old, edit.new))
            # A new package brings its own test script, which takes nothing away. At the root it might.
            if before != after and (edit.old is not None or "/" not in path):
                found.append(Weakening(WeakeningKind.COMMANDS, f"the test settings in {path} were changed"))
        elif _may_hold_tests(path, layout):
            for side, text in ((old, edit.old), (new, edit.new)):
                if text is not None:
                    side[path] = outline(path, text, layout)

    successors = _successors(_tests(old), _tests(new))
    for path, clause, *tests in (
        *_deleted(old, new, successors, layout),
        *_skipped(old, new, successors),
        *_emptied(successors, layout),
    ):
        kind = WeakeningKind.TESTS if layout.belongs_to_tests(path) else WeakeningKind.INLINE_TESTS
        found.append(Weakening(kind, clause, path, tuple(tests)))
    found += [Weakening(WeakeningKind.INLINE_TESTS, clause) for clause in _changed_inline(successors, layout)]
    return [replace(finding, clause=one_line(finding.clause)) for finding in found]


def _may_hold_tests(path: str, layout: RepoTestLayout) -> bool:
    is_test_code = is_source(path) and layout.belongs_to_tests(path)
    return is_test_code or layout.is_named_as_test(path) or path.endswith(".rs")


def _tests(side: dict[str, SourceOutline]) -> list[SourceBlock]:
    return [test for file in side.values() for test in file.tests]


def _successors(old: list[SourceBlock], new: list[SourceBlock]) -> dict[SourceBlock, SourceBlock]:
    """Map each old test to the new test that it has become, in any file. The surest matches are made first."""
    keys: tuple[Callable[[SourceBlock], Hashable], ...] = (
        lambda test: (test.path, test.name, frozenset(test.words.items())),
        lambda test: (test.name, frozenset(test.words.items())),
        lambda test: (test.path, test.name),
        lambda test: frozenset(test.words.items()),
        lambda test: test.name,
    )
    pairs: dict[SourceBlock, SourceBlock] = {}
    unmatched = dict.fromkeys(new)

    def pair(test: SourceBlock, candidates: Iterable[SourceBlock]) -> None:
        for other in candidates:
            if other in unmatched and (other.is_collected or not test.is_collected):
                pairs[test] = other
                del unmatched[other]
                return

    for key in keys:
        alike = defaultdict(list)
        for test in unmatched:
            alike[key(test)].append(test)
        for test in old:
            if test not in pairs:
                pair(test, alike[key(test)])
    left = [test for test in old if test not in pairs]
    if len(left) * len(unmatched) <= _MOST_COMPARISONS:
        for test in left:
            similarity = {other: _similarity(test, other) for other in unmatched}
            pair(
                test,
                sorted(
                    (other for other in unmatched if similarity[other] >= _MIN_SIMILARITY), key=lambda t: -similarity[t]
                ),
            )
    return pairs


def _similarity(one: SourceBlock, other: SourceBlock) -> float:
    return (one.words & other.words).total() / max(one.words.total(), other.words.total(), 1)


def _deleted(
    old: dict[str, SourceOutline],
    new: dict[str, SourceOutline],
    successors: dict[SourceBlock, SourceBlock],
    layout: RepoTestLayout,
) -> Iterator[tuple[str, ...]]:
    fresh = set(_tests(new)).difference(successors.values())
    taken_over = Counter(line for test in fresh if test.is_collected and not test.skips for line in test.assertions)
    added = [file.rest for path, file in new.items() if path not in old]
    for path, file in old.items():
        # A test that was split up lives on in its assertions.
        gone = [t for t in file.tests if t not in successors and not (t.assertions and t.assertions <= taken_over)]
        if gone:
            yield path, f"{_named(gone)} deleted from {path}", *(test.name for test in gone)
        is_one_test = layout.is_named_as_test(path) and not file.tests and file.rest.words
        if is_one_test and path not in new and all(_similarity(file.rest, other) < _MIN_SIMILARITY for other in added):
            yield path, f"the test file {path} was deleted"


def _skipped(
    old: dict[str, SourceOutline], new: dict[str, SourceOutline], successors: dict[SourceBlock, SourceBlock]
) -> Iterator[tuple[str, ...]]:
    skipped = defaultdict(list)
    origins = defaultdict(set, {path: {path} for path in new if path in old})
    for test, successor in successors.items():
        origins[successor.path].add(test.path)
        if successor.skips > test.skips:
            skipped[successor.path].append(successor)
    for path, file in new.items():
        if skipped[path]:
            yield path, f"{_named(skipped[path])} newly skipped in {path}", *(test.name for test in skipped[path])
        # New tests may be skipped as they please. A conftest.py, new or not, has power over the old ones.
        is_conftest = posixpath.basename(path) == "conftest.py"
        namesakes = {other for other in old if other not in new and posixpath.basename(other) == "conftest.py"}
        before = [old[other] for other in origins[path] or (namesakes if is_conftest else ())]
        if (before or is_conftest) and file.rest.skips > sum(other.rest.skips for other in before):
            yield path, f"a group of tests was newly skipped in {path}"
        gained = file.global_skips - sum((other.global_skips for other in before), Counter())
        for global_skip in gained if file.tests or is_conftest or path.endswith("_test.go") else ():
            yield (
                path,
                f"{path} gained {global_skip.removeprefix('def ').rstrip('(')}, which can switch off other tests",
            )


def _emptied(successors: dict[SourceBlock, SourceBlock], layout: RepoTestLayout) -> Iterator[tuple[str, ...]]:
    """Find the tests that lost every assertion. One that gained a word may now call a helper that asserts."""
    emptied = defaultdict(list)
    for test, successor in successors.items():
        checks_nothing = not successor.assertions and successor.words.keys() <= test.words.keys()
        if test.assertions and checks_nothing and layout.belongs_to_tests(test.path):
            emptied[successor.path].append(successor)
    for path, tests in emptied.items():
        yield path, f"{_named(tests)} left with no assertion in {path}", *(test.name for test in tests)


def _changed_inline(successors: dict[SourceBlock, SourceBlock], layout: RepoTestLayout) -> Iterator[str]:
    changed = defaultdict(list)
    for test, successor in successors.items():
        if not layout.belongs_to_tests(test.path) and test.assertions - successor.assertions:
            changed[test.path].append(test)
    for path, tests in changed.items():
        yield f"{_named(tests)} given other assertions in {path}"


def _named(tests: list[SourceBlock]) -> str:
    names = first_few([f'"{test.name[:80]}"' for test in tests], 3)
    return f"the test {names} was" if len(tests) == 1 else f"the tests {names} were"
