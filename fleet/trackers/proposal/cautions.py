"""What a reviewer must know before reading the change, the most pressing first."""

from collections.abc import Collection, Iterator, Sequence

from fleet.model.agent_report import SecondOpinion
from fleet.model.evidence import Evidence, Results
from fleet.model.runs import Outcome, Result, Run
from fleet.model.text import count, first_few
from fleet.trackers.proposal.escaping import Escaper, as_line, bullets
from fleet.trackers.proposal.quoting import quoted

_DECLARATION_BYTES = 3000
_OBJECTIONS_BYTES = 5000
_LONGEST_CLAUSE = 400
_LONGEST_MESSAGE = 160
_MOST_CLOSED = 20


def cautions(
    run: Run, result: Result | None, opinion: SecondOpinion | None, also_closed: Collection[str], escaper: Escaper
) -> Iterator[str]:
    yield from _changed_behaviour(run, escaper)
    if run.evidence:
        yield from _weakened(run.evidence, escaper)
        yield from _failures(run, run.evidence, escaper)
        yield from _flakes(run.evidence, escaper)
    if result and result.left_out:
        yield "**The agent's edits to these files were left out**, because `setup` made or changed them:"
        yield escaper.names(result.left_out)
    if opinion and opinion.objections:
        yield f"**A second model, {escaper.code(opinion.profile)}, objects.** This is its opinion, and was not checked:"
        items = ("- " + objection.strip().replace("\n", "\n  ") for objection in opinion.objections)
        yield quoted("\n".join(items), escaper, _OBJECTIONS_BYTES)
    if also_closed:
        shown = first_few([escaper.words(reference, 80) for reference in sorted(also_closed)], _MOST_CLOSED)
        yield f"**Because of its commit messages, merging this would also close** {shown}."


def attachments_not_given(missing: Sequence[tuple[str, str]], escaper: Escaper) -> Iterator[str]:
    if missing:
        yield "**The agent did not get these attachments of the issue:**"
        yield bullets((f"{escaper.code(name)}: {why}." for name, why in missing), len(missing))


def number_of(results: Results, name: str) -> int:
    """The real length of one of the lists of tests, which may have been cut short."""
    return max(results.counts.get(name, 0), len(getattr(results, name)))


def _changed_behaviour(run: Run, escaper: Escaper) -> Iterator[str]:
    results = run.evidence and run.evidence.results
    breaks_old_tests = run.evidence and run.evidence.breaks_old_tests
    if results and results.old_tests_fail:
        tests = count(number_of(results, "old_tests_fail"), "old test")
        yield (
            f"**This change breaks {tests}.** Each passes on the base branch, "
            "and that same version of it fails on the new code:"
        )
        yield _with_messages(results, "old_tests_fail", escaper)
    elif breaks_old_tests:
        yield (
            "**This change breaks old tests.** The base's tests pass on the base, and fail on the new code. "
            "Only the exit code shows it, so they cannot be named."
        )
    if run.report and run.report.behaviour_changes.strip():
        yield "**The agent says that it changed behaviour on purpose.** These are its words, and were not checked:"
        yield quoted(run.report.behaviour_changes, escaper, _DECLARATION_BYTES)
    elif breaks_old_tests:
        yield "The agent declared no change of behaviour."


def _weakened(evidence: Evidence, escaper: Escaper) -> Iterator[str]:
    if evidence.weakened:
        yield "**This change may have weakened the tests:**"
        clauses = (as_line(escaper.words(clause, _LONGEST_CLAUSE)) for clause in evidence.weakened)
        yield bullets(clauses, len(evidence.weakened))


def _failures(run: Run, evidence: Evidence, escaper: Escaper) -> Iterator[str]:
    results = evidence.results
    if results and results.now_fail:
        yield f"**The change makes {count(number_of(results, 'now_fail'), 'test')} fail:**"
        yield _with_messages(results, "now_fail", escaper)
    warning = "`verify` fails with this change too, so its later steps may not have run."
    is_red = run.outcome is Outcome.NO_WORSE or evidence.verify.exit_code != 0
    if results and results.still_fail:
        total = number_of(results, "still_fail")
        failing = f"{count(total, 'test')} still {'fails' if total == 1 else 'fail'}"
        yield f"**The checks already fail on the base branch, and {failing}.** {warning * is_red}".strip()
        yield escaper.names(results.still_fail, total)
    elif run.outcome is Outcome.NO_WORSE:
        yield f"**The checks already fail on the base branch.** {warning}"


def _flakes(evidence: Evidence, escaper: Escaper) -> Iterator[str]:
    if (results := evidence.results) and results.flaky:
        total = number_of(results, "flaky")
        yield f"**{count(total, 'flaky test')}** both passed and failed on one commit:"
        yield escaper.names(results.flaky, total)
    elif evidence.verify.was_repeated and evidence.verify.exit_code == 0:
        yield "**Something is flaky.** `verify` failed on this change at first, and passed when it was run again."


def _with_messages(results: Results, name: str, escaper: Escaper) -> str:
    def item(test: str) -> str:
        message = results.messages.get(test, "").strip()
        return escaper.code(test) + (f": {escaper.code(message, _LONGEST_MESSAGE)}" if message else "")

    return bullets(map(item, getattr(results, name)), number_of(results, name))
