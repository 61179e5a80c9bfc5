"""Gathering what a pull request says, and giving it the repo's labels and reviewers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fleet.model.runs import Assignment, Result, Run
from fleet.model.secrets import Redactor
from fleet.model.settings import PullSettings, Repo
from fleet.model.tasks import Task
from fleet.model.text import count, decode, one_line
from fleet.reporting.costs import cost_of
from fleet.reporting.formats.wording import cost_in_words
from fleet.trackers.labels import DESCRIPTION_MARKER
from fleet.trackers.proposal import edits, escape_references
from fleet.trackers.protocols import CodeHost, Issue, Proposal, Pull, TrackerError, TrackerFault
from fleet.trackers.rewriting import was_rewritten
from fleet.workspace.base_files import small_files
from fleet.workspace.gitcall import git, git_bytes

_LARGEST_TEMPLATE = 2**16
_DESCRIPTION_WAS_KEPT = (
    "autospec-fleet left the description above as it is, because a person may have edited it. "
    "**What it says about the checks may be out of date.** This is the fleet's description of its latest push:"
)
_REFUSALS = (TrackerFault.REFUSED, TrackerFault.FORBIDDEN, TrackerFault.NOT_FOUND)


def write_proposal(
    task: Task,
    run: Run,
    work: Assignment,
    result: Result | None,
    history: Sequence[Run],
    secrets: Sequence[str],
    issue: Issue | None,
) -> Proposal:
    """The pull request for the run. `history` is all of the task's runs. It calls git, so give it a thread."""
    # Here, because they load a Markdown parser, and most ticks publish nothing.
    from fleet.trackers.proposal import compose, template

    checkout, parsed = work.repo.checkout, None
    # From the base, since the agent may have rewritten the template.
    files = small_files(checkout, work.base, template.FOLDERS, _LARGEST_TEMPLATE) if work.repo.has_forge else {}
    if path := template.choose(files, work.repo.tracker):
        with suppress(ValueError):  # It is not text.
            source = decode(git_bytes(checkout, "cat-file", "blob", files[path]))
            parsed = template.parse(path, Redactor(secrets).text(source))
    messages = git(checkout, "rev-list", "--format=%B", f"{work.base}..{run.commit_id}")
    cost = f"{cost_in_words(cost_of(history)).removeprefix('cost ')}, for {count(len(history), 'run')}"
    background = compose.Background(result, messages, cost, parsed, tuple(secrets), was_rewritten(issue, history))
    return compose.propose(task, run, work, background)


async def update_pull(host: CodeHost, repo: Repo, pull: Pull, proposal: Proposal) -> str:
    """Update the pull request, and return its description. A title or description that a person edited is kept.

    Once the description is theirs, ours goes into one comment, so that the reviewer still gets the new evidence.
    """
    pull = await host.find_pull(repo.name, proposal.branch) or pull  # The push took time, in which people may edit.
    keeps_body = not edits.has_our_body(pull)
    marked = edits.with_marker(proposal)
    if keeps_body or not edits.has_our_title(pull):
        marked = replace(marked, title=pull.title)
    await host.update_pull(repo.name, pull.number, marked, keeps_body=keeps_body)
    if keeps_body and host.threads:
        # Escaped, since on Gitea a comment too can make the merge close an issue.
        text = f"{DESCRIPTION_MARKER}\n{_DESCRIPTION_WAS_KEPT}\n\n---\n\n{escape_references(proposal.body)}"
        await host.threads.put_comment(repo.name, str(pull.number), DESCRIPTION_MARKER, text)
    return pull.body if keeps_body else proposal.body


async def apply_settings(host: CodeHost, repo: Repo, number: int, *, is_last_try: bool) -> list[str]:
    """Add the labels and ask the reviewers, one by one so that a refusal spares the rest. Returns each refusal.

    A fault that may pass raises, so that publishing is repeated, unless this `is_last_try`. A rate limit always does.
    """
    settings = repo.pull_request or PullSettings()
    steps = {f'the label "{name}"': partial(host.label_pull, repo.name, number, name) for name in settings.labels}
    steps |= {
        f'the reviewer "{name}"': partial(host.ask_review, repo.name, number, name) for name in settings.reviewers
    }
    refusals = []
    for what, step in steps.items():
        try:
            await step()
        except TrackerError as error:
            if error.retry_at or not (error.fault in _REFUSALS or is_last_try):
                raise
            refusals.append(one_line(f"{what} ({str(error).rstrip('.')})"))
    return refusals
