"""What a task's next run gets from those before it: a heavier tier, a stronger profile, their work and their log."""

from collections.abc import Sequence

from fleet.harness.adapter import adapter_for
from fleet.model.folders import RunFolder
from fleet.model.runs import CHARGED, ESCALATING, PUBLISHED, Assignment, Outcome, Run, Step
from fleet.model.tasks import Task
from fleet.model.text import printable
from fleet.process.files import read_record, tail

_LOG_SHOWN = 4000
_EVENTS_READ = 100_000


def runs_since_reset(task: Task, history: Sequence[Run]) -> list[Run]:
    """The task's runs since it was last published or retried, the latest first."""
    runs, charged = [], 0
    for run in reversed(history):
        charged += run.outcome in CHARGED
        if run.outcome in PUBLISHED or charged > task.attempts:
            break
        runs.append(run)
    return runs


def saved_work(runs: Sequence[Run]) -> str | None:
    """The latest work that is worth carrying on from. What a crash left behind may be anything."""
    return next((run.commit_id for run in runs if run.commit_id and run.outcome not in CHARGED - ESCALATING), None)


def describe_failure(run: Run, folder: RunFolder) -> str:
    """What went wrong, and the end of the log of the step in which it did."""
    is_verifys = run.outcome in (Outcome.VERIFY_FAILED, Outcome.TIMED_OUT) and folder.log(Step.VERIFY).exists()
    log = tail(folder.log(Step.VERIFY), _LOG_SHOWN) if is_verifys else _agents_log(folder)
    return printable(f"{run.outcome}: {run.detail}\n\n{log}").strip()


def _agents_log(folder: RunFolder) -> str:
    work, text = read_record(folder.assignment, Assignment), tail(folder.log(Step.AGENT), _EVENTS_READ)
    if work and not work.profile.command:
        transcript = adapter_for(work.profile.harness).transcript
        text = "\n".join(shown for line in text.encode().splitlines() for shown in transcript(line))
    return text[-_LOG_SHOWN:]
