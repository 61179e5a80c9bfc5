"""A run's evidence and its change in a few lines: what its pull request says, in brief."""

from collections.abc import Iterator, Sequence

from fleet.model.agent_report import SecondOpinion
from fleet.model.evidence import Check, Evidence, Results
from fleet.model.runs import Outcome, Run
from fleet.model.sandbox import describe_blocked
from fleet.model.tasks import Task
from fleet.model.text import count, first_few, one_line
from fleet.model.units import show_duration

_MOST_NAMES = 3
_LONGEST_QUOTE = 200


def evidence_in_words(run: Run) -> Iterator[str]:
    if not (evidence := run.evidence):
        yield f"{run.outcome}: {run.detail}"
        return
    yield from cautions_in_words(run, evidence)
    yield f"`{evidence.command}` {ending_in_words(evidence.verify)} on {evidence.verify.commit[:10]}."
    if not evidence.results and evidence.no_results_because:
        yield f"Only exit codes were compared: {evidence.no_results_because.rstrip('.')}."
    yield evidence.proof
    if evidence.is_proof:
        yield from _tests("Now pass", evidence.results, "now_pass")
    if evidence.tests:
        yield f"Tests: {_some(evidence.tests)}"
    yield f"Log: {evidence.verify.log}"


def opinion_in_words(opinion: SecondOpinion | None) -> Iterator[str]:
    if opinion is None:
        return
    if opinion.objections is None:
        yield "The second model gave no opinion."
    elif opinion.objections:
        yield f"In the opinion of {opinion.profile}: {_some(list(map(_excerpt, opinion.objections)), joint='; ')}"
    else:
        yield f"{opinion.profile} read it, and had no objection."


def change_in_words(run: Run) -> Iterator[str]:
    if run.report and (said := [_excerpt(text) for text in (run.report.title, run.report.summary) if text.strip()]):
        yield f"The agent says: {': '.join(said)}"
    if run.changes:
        total = max(run.files_changed, len(run.changes))
        added, removed = sum(file.added or 0 for file in run.changes), sum(file.removed or 0 for file in run.changes)
        lines = f"{'at least ' * (total > len(run.changes))}+{added:,} -{removed:,}"
        paths = _some([file.path for file in run.changes], total)
        yield f"{count(total, 'file')}, {lines}: {paths}. See `autospec-fleet diff {run.task}`."


def caveats_in_words(task: Task, run: Run, left_out: Sequence[str]) -> Iterator[str]:
    """What the reader of a published change must know that its checks do not show."""
    status = task.change.current_status if task.change else None
    if status and status.pushed and status.head != status.pushed:
        yield f"Someone has since pushed {status.head[:10]}, which the fleet has not checked."
    if left_out:
        yield f"Edits that are not in the change: {_some(left_out)}"
    if leftovers := [file.path for file in run.changes if file.is_leftover]:
        yield f"May be scratch files: {_some(leftovers)}"
    if run.blocked_hosts:
        yield describe_blocked(run.blocked_hosts)


def cautions_in_words(run: Run, evidence: Evidence) -> Iterator[str]:
    results = evidence.results
    if results and results.old_tests_fail:
        yield from _tests("Breaks old tests", results, "old_tests_fail")
    elif evidence.breaks_old_tests:
        yield "Breaks old tests: the base's tests fail on the new code."
    if run.report and run.report.behaviour_changes.strip():
        yield f"Changed on purpose, the agent says: {_excerpt(run.report.behaviour_changes)}"
    elif evidence.breaks_old_tests:
        yield "The agent declared no change of behaviour."
    yield from (f"Weakened: {clause}" for clause in evidence.weakened)
    yield from _tests("Now fail", results, "now_fail")
    yield from _tests("Still fail, as on the base", results, "still_fail")
    if run.outcome is Outcome.NO_WORSE:
        yield "The checks already fail on the base branch, so later steps of `verify` may not have run."
    if results and results.flaky:
        yield from _tests("Flaky", results, "flaky")
    elif evidence.verify.was_repeated and evidence.verify.exit_code == 0:
        yield "Flaky: `verify` failed at first, and passed when it was run again."


def _tests(label: str, results: Results | None, name: str) -> Iterator[str]:
    if results and (tests := getattr(results, name)):
        yield f"{label}: {_some(tests, results.counts.get(name, 0))}"


def _some(names: Sequence[str], total: int = 0, *, joint: str = ", ") -> str:
    return first_few(names, _MOST_NAMES, total=max(total, len(names)), separator=joint)


def _excerpt(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE].rstrip()}..."


def ending_in_words(check: Check) -> str:
    took = show_duration(check.seconds) if check.seconds >= 1 else "under a second"
    return f"was cut off after {took}" if check.exit_code is None else f"exited {check.exit_code} in {took}"
