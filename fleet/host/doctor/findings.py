"""What `doctor` finds, and how a long list of it is kept readable."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum

from fleet.model.frozen import frozen
from fleet.model.text import count

_MAX_PER_GROUP = 5


class Level(StrEnum):
    """How serious a finding is. The members are ordered worst first."""

    FAIL = "fail"
    WARN = "warn"
    OK = "ok"


@frozen
class Finding:
    level: Level
    check: str
    detail: str
    remedy: str | None = None
    repo: str | None = None
    """The repo that it is about, for a check that is made once for each repo."""
    service: str | None = None
    """The kind of service in whose environment it was found. None for the shell's."""
    has_work: bool = False
    """Whether it found issues in a queue."""

    @property
    def subject(self) -> str:
        return self.about(self.repo)

    def about(self, repos: str | None) -> str:
        return self.check + (f" of {repos}" if repos else "") + (f" under {self.service}" if self.service else "")


def ok(check: str, detail: str, *, repo: str | None = None) -> Finding:
    return Finding(Level.OK, check, detail, None, repo)


def warn(check: str, detail: str, remedy: str, *, repo: str | None = None) -> Finding:
    return Finding(Level.WARN, check, detail, remedy, repo)


def fail(check: str, detail: str, remedy: str, *, repo: str | None = None) -> Finding:
    return Finding(Level.FAIL, check, detail, remedy, repo)


def split_remedy(message: str, otherwise: str) -> tuple[str, str]:
    """Split one of our own messages into its fault and its remedy, which is the last sentence or else `otherwise`."""
    fault, stop, remedy = message.rpartition(". ")
    return (f"{fault}.", remedy) if stop else (message, otherwise)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(Level).index(finding.level))


def format_findings(findings: Sequence[Finding]) -> Iterator[str]:
    """Format the findings and a closing count. A check takes only a few lines, however many repos there are."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.level, finding.check, finding.service), []).append(finding)
    for group in groups.values():
        first = group[0]
        if first.repo and first.level is Level.OK and len(group) > _MAX_PER_GROUP:
            yield f"ok   {first.about(count(len(group), 'repo'))}: all pass."
            continue
        shown = group[:_MAX_PER_GROUP]
        for finding, following in zip(shown, [*shown[1:], None], strict=True):
            yield f"{finding.level:4} {finding.subject}: {finding.detail}"
            if finding.remedy and not (following and following.remedy == finding.remedy):
                yield f"     remedy: {finding.remedy}"
        if rest := len(group) - len(shown):
            yield f"{first.level:4} {first.about(None)}: and {rest} more, which `doctor --json` lists."
    levels = Counter(finding.level for finding in findings)
    yield f"{levels[Level.FAIL]} failed, {count(levels[Level.WARN], 'warning')}, {levels[Level.OK]} ok."
