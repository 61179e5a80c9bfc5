"""What an agent says of its own run, in the file that `FLEET_REPORT` names. It can only lower a claim."""

from enum import StrEnum

from fleet.model.frozen import frozen
from fleet.model.subtasks import Subtask


class ReportStatus(StrEnum):
    DONE = "done"
    QUESTION = "question"
    GAVE_UP = "gave_up"
    SPLIT = "split"


@frozen
class AgentReport:
    """Its texts are redacted and cut to length, and are otherwise untrusted."""

    status: ReportStatus = ReportStatus.DONE
    title: str = ""
    """One line that says what the change does."""
    summary: str = ""
    """Markdown: what was done, the question, or why not."""
    behaviour_changes: str = ""
    """What existing behaviour was changed on purpose, and why."""
    objections: tuple[str, ...] | None = None
    """What a reviewing model holds against the change. None if it gave no opinion."""
    latest: str | None = None
    """In a report that covers several runs, the last one's summary."""
    subtasks: tuple[Subtask, ...] = ()
    """With `split`, the proposed list. It is never cut: one that breaks a limit is left out whole."""
    subtasks_problem: str | None = None
    """With `split` and no list, a clause that says why there is none. It quotes nothing of the agent's."""

    def continued_by(self, later: "AgentReport | None") -> "AgentReport":
        """The report on a whole change, after a later run has added to it. The title stays, and the texts add up."""
        later = later or AgentReport()
        summary = "\n\n".join(filter(None, dict.fromkeys((self.summary, later.summary))))
        changes = "\n\n".join(filter(None, dict.fromkeys((self.behaviour_changes, later.behaviour_changes))))
        return AgentReport(later.status, self.title or later.title, summary, changes, latest=later.summary)


@frozen
class SecondOpinion:
    """Where a task's finished change stands with its repo's `review_profile`."""

    run_id: str
    """The run whose change is to be published."""
    node: str
    """The node that has its commit."""
    is_due: bool = True
    """Whether the change has yet to be reviewed."""
    was_revised: bool = False
    """Whether the one attempt that objections get has been made."""
    profile: str = ""
    """The profile that reviewed it."""
    objections: tuple[str, ...] | None = None
    """What that model holds against it. None if it gave no opinion."""
    failures: int = 0
    """How many of its runs failed through a refused login or an outage."""
    is_settled: bool = False
    """Whether the change has gone on to be published."""
