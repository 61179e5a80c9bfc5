"""The driver of task and follow-up runs: clone, setup, agent, commit, and checks in fresh clones."""

import os
import re
from dataclasses import replace
from pathlib import Path

from fleet.model.agent_report import ReportStatus
from fleet.model.errors import FleetError, explain
from fleet.model.folders import RunFolder
from fleet.model.follow_up import Trigger
from fleet.model.routes import Tier
from fleet.model.runs import DOCUMENT, Assignment, MissingResource, Outcome, Result, Step, Usage
from fleet.model.settings import Command
from fleet.model.subtasks import MOST_DEPTH
from fleet.model.text import count, one_line
from fleet.worker.commands import Commands
from fleet.worker.drivers.base import CloneDriver
from fleet.worker.finish import save_work
from fleet.worker.setup import set_up
from fleet.worker.verification import Verification
from fleet.workspace.changes import changes
from fleet.workspace.clones.merging import Merge, with_markers
from fleet.workspace.repository import Repository

_UNFINISHED = {
    ReportStatus.GAVE_UP: (Outcome.GAVE_UP, "gave up"),
    ReportStatus.QUESTION: (Outcome.ASKED, "has a question"),
    ReportStatus.SPLIT: (Outcome.SPLIT, "says that the task should be split"),
}
_LONGEST_QUOTE = 1000


class TaskDriver(CloneDriver):
    def __init__(self, assignment: Assignment, folder: RunFolder, commands: Commands) -> None:
        super().__init__(assignment, folder, commands)
        self._repo = assignment.repo
        self._started_from: str | None = None
        self._merge: Merge | None = None
        self._route = assignment.task.route if assignment.task else None

    def run(self) -> Result:
        return self._agent.obstacle() or self._prepare() or self._work()

    def _prepare(self) -> Result | None:
        """Make the clone ready for the agent. Returns the result if that ends the run."""
        commands, place = self._commands, self._place
        try:
            commands.env |= place.clone.identity
            if obstacle := self._recheck_red_base() or self._learn_hosts(Result(Outcome.SETUP_FAILED, "")):
                return obstacle
            if obstacle := self._prove_shared_base():
                return obstacle
            commands.begin(Step.CLONE)
            self._create_clone()
            if self._needs_no_agent:
                place.hand_to_agent(ran_setup=False)
                return None
            if self._repo.setup:
                commands.begin(Step.SETUP)
                failure = self._set_up()
                # A conflict may be what breaks it. The checks run it again, once that is resolved.
                if failure and not (self._conflicts and failure.outcome is Outcome.SETUP_FAILED):
                    return failure
            if not self._conflicts and (program := _missing_program(self._repo.verify, place.path, commands)):
                # Found out now, before an agent is paid for work that nothing could check.
                detail = f"verify needs {program}, which is not on PATH. Install it."
                return Result(Outcome.SETUP_FAILED, detail, lacking=MissingResource.PROGRAM)
            # Saved work is merged after setup, which half-done work could break on every run from now on.
            self._started_from = place.hand_to_agent()
            commands.begin(Step.AGENT)
        except (FleetError, OSError) as error:
            return Result(Outcome.SETUP_FAILED, f"the clone could not be prepared: {explain(error)}")
        return None

    @property
    def _conflicts(self) -> tuple[str, ...]:
        return self._merge.conflicts if self._merge else ()

    @property
    def _needs_no_agent(self) -> bool:
        """Whether the round was only for a conflict, and git's own merge found none."""
        round_ = self._assignment.round
        return bool(round_ and not self._conflicts and all(s.trigger is Trigger.CONFLICT for s in round_.signals))

    def _recheck_red_base(self) -> Result | None:
        """Check a base that was failing. Otherwise every push to it would pay for another agent."""
        if not (self._repo.verify and self._assignment.checks_base_first):
            return None
        return self._verification(Result(Outcome.BASE_RED, "")).red_base()

    def _prove_shared_base(self) -> Result | None:
        """Check the base before a new change is begun beside other runs, so that a red one costs only one agent."""
        work = self._assignment
        if not (self._repo.verify and work.shares_repo) or work.round or work.objections:
            return None
        return self._verification(Result(Outcome.SETUP_FAILED, "")).unproven_base()

    def _learn_hosts(self, so_far: Result) -> Result | None:
        """In a sandbox, check the base first. The agent and its commit reach only the hosts that the base has used."""
        repo, work = self._repo, self._assignment
        runs_setup_on_the_base = work.has_agent and not work.builds_on
        if not repo.sandbox or repo.sandbox.command or not (repo.verify or (repo.setup and not runs_setup_on_the_base)):
            return None
        return self._verification(so_far).learn_hosts()

    def _verification(self, so_far: Result) -> Verification:
        return Verification(self._assignment, self._folder, self._commands, self._place.clone, so_far)

    def _work(self) -> Result:
        if self._needs_no_agent:
            result = Result(Outcome.FINISHED, "", usage=Usage(0.0, 0, 0))
        else:
            result = self._agent.run(self._place.path, (self._place.git_dir,))
        result = save_work(self._assignment, self._place, result)
        if result.kept_worktree:
            return replace(result, outcome=Outcome.AGENT_FAILED) if result.outcome is Outcome.FINISHED else result
        if result.outcome in (Outcome.FINISHED, Outcome.AGENT_FAILED) and (
            unfinished := _reported_as_unfinished(result)
        ):
            return _within_depth(unfinished, self._assignment.depth)
        if result.outcome is not Outcome.FINISHED:
            may_be_idle = self._conflicts or result.commit_id in (None, self._started_from)
            return self._agent.classify_idle_failure(result) if may_be_idle else result
        if earlier := self._assignment.earlier_report:
            result = replace(result, report=earlier.continued_by(result.report))
        if not result.commit_id:
            if self._needs_no_agent:
                return replace(
                    result, outcome=Outcome.NO_CHANGE, detail="the branch is already up to date with its base branch."
                )
            detail = f"the agent ended normally and changed nothing.{self._agent.final_message()}"
            return replace(result, outcome=Outcome.NO_CHANGE, detail=detail)
        result = self._checked(result.commit_id, result)
        is_unchanged_since_review = bool(self._assignment.objections) and result.commit_id == self._started_from
        remark = ""
        if result.commit_id == self._started_from and self._assignment.last_failure:
            remark = (
                " All of the work comes from an earlier attempt that failed; this run added "
                f"nothing.{self._agent.final_message()}"
            )
        needs_review = bool(self._repo.review_profile) and not (is_unchanged_since_review or self._assignment.round)
        return replace(result, detail=result.detail + remark, needs_review=needs_review)

    def _checked(self, commit: str, result: Result) -> Result:
        """The result with the outcome and the evidence that the checks give its commit."""
        base = result.base_commit or self._assignment.base
        verdict = (
            self._unresolved(commit, result) or self._document_result(base, commit) or self._verify(commit, result)
        )
        return replace(
            result,
            outcome=verdict.outcome,
            detail=verdict.detail,
            signalled=verdict.signalled,
            lacking=verdict.lacking,
            evidence=verdict.evidence,
        )

    def _unresolved(self, commit: str, result: Result) -> Result | None:
        """The result for a commit that still has conflict markers, from this run's merge or from saved work."""
        carried = [file.path for file in result.changes] if self._assignment.start else []
        if not (marked := with_markers(Repository(self._repo.checkout), commit, self._conflicts, carried)):
            return None
        detail = f"conflict markers remain in {one_line(', '.join(marked))[:_LONGEST_QUOTE]}."
        return replace(result, outcome=Outcome.VERIFY_FAILED, detail=detail)

    def _document_result(self, base: str, commit: str) -> Result | None:
        """The result for a change that is only a document, or None if it holds code.

        Passing tests say nothing of a document, so it is never called verified.
        """
        route = self._route
        if not route or (route.yields_code and route.tier is not Tier.NONE and not self._assignment.extends_document):
            return None
        names = [change.path for change in changes(self._repo.checkout, base, commit)]
        others = [name for name in names if not name.lower().endswith((".md", ".markdown"))]
        if route.yields_code and others:  # It seemed to need no code, but the agent found some to write.
            return None
        remark = f" It also changes {count(len(others), 'other file')}." if others else ""
        if names == others:
            return Result(
                Outcome.UNVERIFIED, f"the task asks for a document, but the change has no Markdown file.{remark}"
            )
        return Result(Outcome.UNVERIFIED, DOCUMENT + remark)

    def _verify(self, commit: str, so_far: Result) -> Result:
        if not self._repo.verify:
            return Result(Outcome.UNVERIFIED, "nothing checked the change, because `verify` is not set.")
        try:
            return self._verification(so_far).judge(commit)
        except (FleetError, OSError) as error:
            return Result(Outcome.SETUP_FAILED, f"verify could not start: {explain(error)}")

    def _create_clone(self) -> None:
        self._merge = self._place.create()

    def _set_up(self) -> Result | None:
        """Set the agent's clone up, and return the failure if there is one."""
        work, clone = self._assignment, self._place.clone
        ended = set_up(
            work,
            self._folder,
            self._commands,
            Step.SETUP,
            clone,
            is_trusted=not work.builds_on,
            recreate=self._create_clone,
        )
        return None if ended.succeeded else self._commands.failure(Step.SETUP, ended)


def _reported_as_unfinished(result: Result) -> Result | None:
    """The result of an agent that says that it has not done the task. What it left is saved, and never published."""
    if result.report is None or result.report.status is ReportStatus.DONE:
        return None
    outcome, what = _UNFINISHED[result.report.status]
    words = one_line(result.report.summary)[:_LONGEST_QUOTE]
    return replace(result, outcome=outcome, detail=f'the agent {what}: "{words}"' if words else f"the agent {what}.")


def _within_depth(result: Result, depth: int) -> Result:
    """The result, less any subtasks that would lie beyond the limit of depth."""
    if result.outcome is not Outcome.SPLIT or result.report is None or depth < MOST_DEPTH:
        return result
    problem = f"it is already a subtask, at the limit of {MOST_DEPTH} levels"
    return replace(result, report=replace(result.report, subtasks=(), subtasks_problem=problem))


def _missing_program(command: Command | None, cwd: Path, commands: Commands) -> str | None:
    """The command's first word, if that is a program of this machine's and is not there."""
    words = command[2].split() if command and command[:2] == ("sh", "-c") and len(command) > 2 else command
    if not words or not re.fullmatch(r"\w[\w.+-]*|/[\w./+-]+", words[0]):
        return None
    if words[0].startswith("/") and os.access(words[0], os.X_OK):  # A sandbox shows it once it is to be run.
        return None
    lookup = ("/bin/sh", "-c", 'cd "$1" && command -v "$0"', words[0], str(cwd.absolute()))
    return words[0] if commands.sandbox.run(lookup, commands.env_of(Step.VERIFY)).returncode else None
