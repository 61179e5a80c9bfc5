"""Replying on the pull request once a follow-up round has ended. Repeating it edits the same comment."""

import logging

from fleet.model.config import Config
from fleet.model.folders import StateFolder
from fleet.model.holds import ERROR, Scope
from fleet.model.runs import PUBLISHED, Outcome, Run
from fleet.model.tasks import Task
from fleet.policy import transitions
from fleet.store.store import Store
from fleet.trackers.connections import Connections
from fleet.trackers.labels import round_marker
from fleet.trackers.protocols import TrackerError
from fleet.worker.run_files import read_result

log = logging.getLogger(__name__)

_TRIES = 5
"""After so many failures the reply is given up, since it would hold up every later round."""


async def post_reply(store: Store, state: StateFolder, connections: Connections, task: Task, config: Config) -> None:
    from fleet.trackers.proposal.reply import write_reply  # It loads a Markdown parser, which most ticks do without.

    repo, run = config.repos[task.repo], store.runs.get(task.run_id)
    round_ = task.change and task.change.follow_up.unreplied
    if round_ and run and task.pull and repo.has_forge:
        async with connections.turn(repo), connections.forge(config, repo) as (_, host):
            secrets, marker = connections.secrets, round_marker(run.id)
            text = write_reply(round_, run, _agents_words(run, state), secrets)
            try:
                await host.threads.put_comment(repo.name, str(task.pull), marker, f"{marker}\n{text}")
            except TrackerError as error:
                hold = store.holds.get(Scope.TASK, task.name, ERROR)
                if error.retry_at or hold is None or hold.failures < _TRIES - 1:
                    raise
                log.warning("%s: gave up replying on its pull request: %s", task.name, error, extra={"event": "error"})
    with store.transaction():
        store.tasks.advance(task, transitions.replied(task))
        store.holds.lift(Scope.TASK, task.name, ERROR)


def _agents_words(run: Run, state: StateFolder) -> str:
    """What the agent said of this round. The last message of one that failed may be any error, so it is left out."""
    if run.report and (said := run.report.summary if run.report.latest is None else run.report.latest):
        return said
    result = read_result(state.run(run.id))
    return result.summary if result and run.outcome in (*PUBLISHED, Outcome.NO_CHANGE) else ""
