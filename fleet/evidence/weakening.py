"""The ways in which a change makes its tests easier to pass. Pure."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from fleet.evidence.layout import RepoTestLayout
from fleet.evidence.manifests import reader_for, words_of
from fleet.evidence.outline import SourceBlock, SourceOutline, is_source, outline
from fleet.model.frozen import frozen
from fleet.model.text import count, one_line

_MIN_SIMILARITY = 0.7
"""The share of its words that a test must keep, to count as renamed and edited rather than as deleted."""
_MOST_COMPARISONS = 250_000


@frozen
class Edit:
    """One file's text before and after a change. A text is None where the file does not exist."""

    path: str
    old: str | None
    new: str | None


def matters(path: str, layout: RepoTestLayout) -> bool:
    """Whether `weakenings` has any use for the file."""
    return bool(layout.control(path) or reader_for(path)) or _may_hold_tests(path, layout)


def weakenings(edits: Iterable[Edit], layout: RepoTestLayout) -> list[str]:
    """Describe each way in which the edits weaken the tests, in one clause that names the file."""
    found = []
    old: dict[str, SourceOutline] = {}
    new: dict[str, SourceOutline] = {}
    for edit in edits:
        path = edit.path
        if control := layout.control(path):
            verb = "added" if edit.old is None else "deleted" if edit.new is None else "edited"
            found.append(f"{control} {path} was {verb}")
        elif read := reader_for(path):
            before, after = (read(text or "", words_of(layout.verify)) for text in (edit.old, edit.new))
            # A new package brings its own test script, which takes nothing away. At the root it might.
            if before != after and (edit.old is not None or "/" not in path):
                found.append(f"the test settings in {path} were changed")
        elif _may_hold_tests(path, layout):
            for side, text in ((old, edit.old), (new, edit.new)):
                if text is not None:
                    side[path] = outline(path, text, layout)

    successors = _successors(_tests(old), _tests(new))
    found += _deleted(old, new, successors, layout)
    found += _moved_away(successors, layout)
    found += _skipped(old, new, successors)
    found += _removed_assertions(old, new, successors)
    return [one_line(clause) for clause in found]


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
) -> Iterator[str]:
    fresh = set(_tests(new)).difference(successors.values())
    taken_over = Counter(line for test in fresh if test.is_collected and not test.skips for line in test.assertions)
    added = [file.rest for path, file in new.items() if path not in old]
    for path, file in old.items():
        # A test that was split up lives on in its assertions.
        gone = [t for t in file.tests if t not in successors and not (t.assertions and t.assertions <= taken_over)]
        if gone:
            yield f"{_named(gone)} deleted from {path}"
        is_one_test = layout.is_named_as_test(path) and not file.tests and file.rest.words
        if is_one_test and path not in new and all(_similarity(file.rest, other) < _MIN_SIMILARITY for other in added):
            yield f"the test file {path} was deleted"


def _moved_away(successors: dict[SourceBlock, SourceBlock], layout: RepoTestLayout) -> Iterator[str]:
    for old, new in dict.fromkeys((test.path, successor.path) for test, successor in successors.items()):
        if layout.is_named_by_verify(old) and not layout.is_named_by_verify(new):
            yield f"tests were moved from {old} to {new}, which verify does not name"


def _skipped(
    old: dict[str, SourceOutline], new: dict[str, SourceOutline], successors: dict[SourceBlock, SourceBlock]
) -> Iterator[str]:
    skipped = defaultdict(list)
    origins = defaultdict(set, {path: {path} for path in new if path in old})
    for test, successor in successors.items():
        origins[successor.path].add(test.path)
        if successor.skips > test.skips:
            skipped[successor.path].append(successor)
    for path, file in new.items():
        if skipped[path]:
            yield f"{_named(skipped[path])} newly skipped in {path}"
        # New tests may be skipped as they please. A conftest.py, new or not, has power over the old ones.
        is_conftest = posixpath.basename(path) == "conftest.py"
        namesakes = {other for other in old if other not in new and posixpath.basename(other) == "conftest.py"}
        before = [old[other] for other in origins[path] or (namesakes if is_conftest else ())]
        if (before or is_conftest) and file.rest.skips > sum(other.rest.skips for other in before):
            yield f"a group of tests was newly skipped in {path}"
        gained = file.global_skips - sum((other.global_skips for other in before), Counter())
        for global_skip in gained if file.tests or is_conftest or path.endswith("_test.go") else ():
            yield f"{path} gained {global_skip.removeprefix('def ').rstrip('(')}, which can switch off other tests"


def _removed_assertions(
    old: dict[str, SourceOutline], new: dict[str, SourceOutline], successors: dict[SourceBlock, SourceBlock]
) -> Iterator[str]:
    """Report the files that lost assertions. One that was rewritten in place, or moved anywhere, does not count."""
    pairs = successors | {file.rest: new[path].rest if path in new else SourceBlock(path) for path, file in old.items()}
    predecessors = {after: before for before, after in pairs.items()}
    arrived: Counter[str] = Counter()
    for block in (*_tests(new), *(file.rest for file in new.values())):
        if block in predecessors:
            arrived.update(block.assertions - predecessors[block].assertions)
        elif not (block.name and block.skips):
            arrived.update(block.assertions)
    removed: Counter[str] = Counter()
    for before, after in pairs.items():
        lost = before.assertions - after.assertions
        unmoved = sum(number for line, number in lost.items() if line not in arrived)
        removed[before.path] += max(0, unmoved - (after.assertions - before.assertions).total())
    for path, number in (+removed).items():
        yield f"{count(number, 'assertion')} {'was' if number == 1 else 'were'} removed from {path}"


def _named(tests: list[SourceBlock]) -> str:
    names = ", ".join(f'"{test.name[:80]}"' for test in tests[:3])
    more = f" and {len(tests) - 3} more" if len(tests) > 3 else ""
    return f"the test {names} was" if len(tests) == 1 else f"the tests {names}{more} were"
