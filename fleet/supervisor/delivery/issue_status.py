"""Posting a task's status on its issue. A failure here holds up no work."""

import logging

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.holds import POST_FAILED, Hold, Scope
from fleet.model.settings import Repo
from fleet.model.tasks import ENDED, Gate, Task, TaskState
from fleet.observe.runs import current_assignment
from fleet.policy import transitions
from fleet.policy.decisions import PostStatus
from fleet.policy.parking import awaits_reply, proposed_split
from fleet.routing.doubt import with_question_gate
from fleet.store.store import Store
from fleet.supervisor.conversation.approval import post_proposal
from fleet.supervisor.conversation.questions import post_question
from fleet.supervisor.delivery.issue_progress import link_and_complete
from fleet.supervisor.isolation import remote_retry_wait
from fleet.trackers.connections import LANDING_FACTOR, Connections
from fleet.trackers.labels import MARKER, POSTING, labels_posted
from fleet.trackers.protocols import IssueTracker, RequestTimeoutError, TrackerError, TrackerFault

log = logging.getLogger(__name__)

_TRIES_ON_FORMER_SOURCE = 5
"""After so many failures a status is given up, if the repo no longer uses that server. Its token may be gone."""


async def post_status(
    store: Store, state: StateFolder, connections: Connections, update: PostStatus, config: Config
) -> None:
    task = update.task
    try:
        repo = _repo_of(task, state, config)
        async with connections.turn(repo), connections.issues(config, repo, task) as issues:
            current = store.tasks.get(task.id)
            if not current or with_question_gate(current, config.routing) != task:
                return  # It has moved on while we waited, and the next plan says what to post.
            successors = _successors(store, task)
            remove = [label for label in labels_posted(task) if label != update.label]
            store.tasks.mark_posted(task, POSTING)
            secrets = connections.secrets
            try:
                if isinstance(issues, IssueTracker):
                    await link_and_complete(store, issues, task)
                if (
                    awaits_reply(task)
                    and task.visible_state is TaskState.PARKED
                    and (run := store.runs.get(task.run_id))
                ):
                    await post_question(issues, task, run, secrets)
                if task.visible_state is TaskState.PARKED and (split := proposed_split(task)):
                    await post_proposal(issues, task, split, secrets)
                await issues.relabel(repo.name, task.key, add=[update.label] if update.label else [], remove=remove)
                if not successors:
                    await issues.put_comment(repo.name, task.key, MARKER, update.text)
                for successor in successors:  # We may have removed its label, and the comment may still be ours.
                    store.tasks.mark_posted(successor, POSTING)
            except TrackerError as error:
                has_ended = task.visible_state in ENDED
                if error.fault is not TrackerFault.NOT_FOUND or not has_ended:  # A deleted issue shows nothing.
                    raise
    except TrackerError as error:
        detail = f"its labels and comment are out of date: {error}"
        landed_by = store.now() + LANDING_FACTOR * config.git_timeout
        until = landed_by if isinstance(error, RequestTimeoutError) else error.retry_at
        hold = Hold(Scope.ISSUE, task.name, POST_FAILED, detail, store.now(), until)
        failures = store.holds.record_failure(hold, remote_retry_wait(config)).failures
        log.warning("%s: %s", task.name, detail, extra={"event": "error"})
        present = config.repos.get(task.repo)
        if not (present and task.is_from_former_source(present) and failures >= _TRIES_ON_FORMER_SOURCE):
            return
        store.tasks.advance(task, transitions.closing_nothing(task))
    with store.transaction():
        store.tasks.mark_posted(task, update.status)
        store.holds.lift(Scope.ISSUE, task.name)


def _successors(store: Store, task: Task) -> list[Task]:
    """The tasks that the issue has gone to from this one, and that now write its status."""
    others = store.tasks.others_of_issue(task) if task.gate is Gate.WITHDRAWN else []
    return [other for other in others if other.posted_status and other.gate is not Gate.WITHDRAWN]


def _repo_of(task: Task, state: StateFolder, config: Config) -> Repo:
    """The repo whose tracker has the task's issue. If the config no longer says, the task's last run does."""
    if (repo := config.repos.get(task.repo)) and task.server_in(repo):
        return repo
    if work := current_assignment(state.run(task.run_id or ""), config):
        return work.repo
    raise TrackerError(TrackerFault.NOT_FOUND, f"{task.repo} is no longer in the fleet file.")
