"""Writes the text of a pull request. It does no I/O."""

import re

from fleet.model.evidence import Check, Evidence
from fleet.model.runs import Assignment, Outcome, Result, Run
from fleet.model.settings import as_written
from fleet.model.tasks import Task
from fleet.model.text import one_line, printable
from fleet.routing.prompt import fenced
from fleet.trackers.protocols import Proposal

_JOINER = "\N{WORD JOINER}"
_LONGEST_LIST = 30
_CLOSING = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +([\w./:-]{0,300}(?:[#!]|/issues/|GH-)[0-9]+)"
)


def propose(task: Task, run: Run, work: Assignment, result: Result | None, commit_messages: str) -> Proposal:
    """Return the pull request for a run's work. Without its `result`, the agent's summary is missing."""
    summary = result.summary if result else ""
    verify, is_verified = work.repo.verify, run.outcome is Outcome.VERIFIED
    closed = {f"#{task.key}", task.name}
    if (run.route and not run.route.yields_code) or (verify and run.outcome is Outcome.UNVERIFIED):
        closed = set()
        parts = [f"A document about #{task.key}. The issue stays open."]
        parts.append(f"**Nothing checked this change**: {run.detail}")
    elif run.evidence:
        parts = [f"Closes #{task.key}.", *_evidence_sections(run.evidence)]
    elif is_verified and verify:  # A run from a release that kept no evidence.
        evidence = f"The fleet ran this on commit {run.commit_id}, and it exited 0:\n\n{_fenced(as_written(verify))}"
        parts = [f"Closes #{task.key}.", "## Verification", evidence]
    else:
        evidence = "**Nothing checked this change**: the repo has no `verify` command."
        parts = [f"Closes #{task.key}.", "## Verification", evidence]
    if others := sorted(set(_CLOSING.findall(commit_messages)) - closed):
        parts.append(f"**Merging its commit messages would also close** {escape_references(', '.join(others[:20]))}.")
    if result and result.left_out:
        parts.append("**The agent's edits to these files were left out**, because `setup` made or changed them:")
        parts.append(_fenced_list(result.left_out))
    if summary.strip():
        parts += ["## The agent's own words", "These are its claims, and were not checked.", _fenced(summary)]
    parts.append(f"Opened by autospec-fleet: run `{run.id}`, profile `{run.profile}`.")
    title = escape_references(one_line(task.title))[:240]
    return Proposal(task.branch_in(work.repo), work.base_branch, title, "\n\n".join(parts), is_draft=not is_verified)


def escape_references(text: str) -> str:
    """Escape the text so that it mentions nobody and refers to no issue, even as a squash merge's commit message."""
    return re.sub(r"(?i)@(?=\w)|(?:[#!]|\bGH-|/issues/|/pulls?/)(?=[0-9])", lambda mark: mark[0] + _JOINER, text)


def _evidence_sections(evidence: Evidence) -> list[str]:
    """Return the Markdown that presents the checks. Names come from the repo, so they appear only inside a fence."""
    parts = []
    if evidence.weakened:
        parts += ["## Doubtful", "**This change passes, but it may have weakened the tests.** Read these first:"]
        parts.append(_fenced_list(evidence.weakened))
    checks = {
        "The change": evidence.verify,
        "The base, with only the change's tests": evidence.before,
        "The base": evidence.base,
    }
    rows = [_row(name, check) for name, check in checks.items() if check]
    table = "\n".join(["| On | Commit | Exit code | Time |", "|---|---|---|---|", *rows])
    parts += ["## Verification", "The fleet ran this itself:", _fenced(evidence.command), table, evidence.proof]
    return [*parts, "Test files added or altered:", _fenced_list(evidence.tests)] if evidence.tests else parts


def _row(name: str, check: Check) -> str:
    code = "did not finish" if check.exit_code is None else check.exit_code
    return f"| {name} | {check.commit} | {code} | {check.seconds:.1f}s{', in an earlier run' * check.is_cached} |"


def _fenced_list(lines: tuple[str, ...]) -> str:
    more = [f"and {len(lines) - _LONGEST_LIST} more"] if len(lines) > _LONGEST_LIST else []
    return _fenced("\n".join([*(line[:400] for line in lines[:_LONGEST_LIST]), *more]))


def _fenced(text: str) -> str:
    return fenced(escape_references(printable(text)).strip())
