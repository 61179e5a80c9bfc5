"""Puts a pull request together. Each part has a limit of its own, and together they stay under GitHub's 65,536."""

from collections.abc import Iterator

from fleet.model.frozen import frozen
from fleet.model.runs import Assignment, Outcome, Result, Run
from fleet.model.secrets import Redactor
from fleet.model.settings import TrackerKind, as_written
from fleet.model.tasks import Task, as_reference
from fleet.trackers.closing import closed_on_gitlab
from fleet.trackers.issue_keys import closed_in_team, escape_keys
from fleet.trackers.proposal import findings
from fleet.trackers.proposal.blocked import blocked_hosts
from fleet.trackers.proposal.cautions import attachments_not_given, cautions
from fleet.trackers.proposal.escaping import Escaper
from fleet.trackers.proposal.quoting import quoted
from fleet.trackers.proposal.references import closed_by
from fleet.trackers.proposal.template import Template
from fleet.trackers.protocols import Proposal

_LONGEST_TITLE = 240
_SUMMARY_BYTES = 10_000


@frozen
class Background:
    """What a pull request draws on, besides its task and its run."""

    result: Result | None = None
    commit_messages: str = ""
    cost: str = ""
    """What all of the task's runs cost, in words."""
    template: Template | None = None
    secrets: tuple[str, ...] = ()
    was_rewritten: bool = False
    """Whether the issue's text has changed since the work was done."""


def propose(task: Task, run: Run, work: Assignment, background: Background) -> Proposal:
    """Return the pull request for a run's work."""
    escaper, template = Escaper(Redactor(background.secrets)), background.template or Template()
    is_document = run.is_document(work.repo)
    stays_open = is_document or background.was_rewritten
    also_closed = _closed_by(background, work) - (set() if stays_open else {f"#{task.key}", task.name})
    team = task.team or (work.repo.issues.team if work.repo.issues else None)
    if team:
        also_closed |= closed_in_team(background.commit_messages, team) - (set() if stays_open else {task.key})
    care = list(cautions(run, background.result, task.hints.second_opinion, also_closed, escaper))
    care += attachments_not_given(work.missing_attachments, escaper)
    summary = list(_summary(run, background.result, escaper))
    cost = f" Cost: {background.cost}.".replace("$", "\\$") if background.cost else ""  # Two would enclose a formula.
    parts = [
        *(["## Needs care", *care] if care else []),
        template.before_summary or ("## Summary" if summary else ""),
        *summary,
        template.after_summary,
        "## Verification",
        *_verification(run, work, escaper),
        *blocked_hosts(run.blocked_hosts, background.secrets),
        *findings.review_without_objections(task.hints.second_opinion, escaper),
        *findings.files(run, escaper),
        f"Opened by autospec-fleet: run `{run.id}`, profile {escaper.code(run.profile)}.{cost}",
        *(["---", template.rest] if template.rest else []),
    ]
    title = escaper.plain(run.report.title if run.report else "").strip() or escaper.plain(task.title).strip()
    settings = work.repo.pull_request
    is_draft = run.outcome is not Outcome.VERIFIED or bool(settings and settings.draft)
    reference = _reference(task, escaper, is_document=is_document, was_rewritten=background.was_rewritten)
    if team:
        title, parts = escape_keys(title, team), [escape_keys(part, team) for part in parts]
        reference = reference if task.team else escape_keys(reference, team)
    if task.team and stays_open:
        reference += f"\n\nIgnore {task.key} (this keeps Linear from closing it because of the branch's name)."
    body = "\n\n".join(filter(None, [reference, *parts]))
    return Proposal(task.branch_in(work.repo), work.base_branch, title[:_LONGEST_TITLE], body, is_draft)


def _closed_by(background: Background, work: Assignment) -> set[str]:
    """The references to the issues that the commits would close."""
    messages = background.commit_messages
    if work.repo.tracker is TrackerKind.GITLAB:
        return {f"{path}#{number}" for path, number in closed_on_gitlab(messages, "")}
    return closed_by(messages)


def _reference(task: Task, escaper: Escaper, *, is_document: bool, was_rewritten: bool) -> str:
    if not task.has_issue:
        origin = "This is part of the campaign" if task.campaign else "This is the fleet's task"
        return f"{origin} {escaper.code(task.key)}, which has no issue: {escaper.prose(task.title)}"
    issue = as_reference(task.key)
    if is_document:
        return f"This is a document about {issue}. The issue stays open."
    if was_rewritten:
        return f"Refers to {issue}. **The issue was rewritten after this work began**, so it stays open."
    return f"Closes {issue}."


def _summary(run: Run, result: Result | None, escaper: Escaper) -> Iterator[str]:
    if summary := (run.report.summary.strip() if run.report else "") or (result.summary.strip() if result else ""):
        yield "*The agent's own words. These are its claims, and were not checked.*"
        yield quoted(summary, escaper, _SUMMARY_BYTES)


def _verification(run: Run, work: Assignment, escaper: Escaper) -> Iterator[str]:
    if run.is_document(work.repo):
        yield f"**Nothing checked this change**: {escaper.prose(run.detail or '')}"
    elif run.evidence:
        yield from findings.checks(run.evidence, escaper)
    elif run.outcome is Outcome.VERIFIED and work.repo.verify:  # A run from a release that kept no evidence.
        command = findings.command(as_written(work.repo.verify), escaper)
        yield f"`verify` exited 0 on commit {run.commit_id}. The fleet itself ran{command}"
    else:
        yield "**Nothing checked this change**: the repo has no `verify` command."
