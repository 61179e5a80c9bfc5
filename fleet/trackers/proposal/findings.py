"""What the fleet saw for itself: the checks, and the files that changed."""

from collections.abc import Iterator

from fleet.model.agent_report import SecondOpinion
from fleet.model.evidence import Check, Evidence, FileStat
from fleet.model.runs import Run
from fleet.model.text import count
from fleet.trackers.proposal.cautions import number_of
from fleet.trackers.proposal.escaping import Escaper, bullets, folded, shortened

_LONGEST_INLINE_COMMAND = 100
_LONGEST_COMMAND = 500
_UNFOLDED_FILES = 8


def checks(evidence: Evidence, escaper: Escaper) -> Iterator[str]:
    results = evidence.results
    if results and results.now_pass and evidence.is_proof:
        total = number_of(results, "now_pass")
        yield f"{evidence.proof} **{count(total, 'test')} now {'passes' if total == 1 else 'pass'}:**"
        yield escaper.names(results.now_pass, total)
    else:
        yield evidence.proof if evidence.is_proof else f"**Not proved.** {evidence.proof}"
    if evidence.tests:
        files, label = escaper.names(evidence.tests), "Test files added or altered"
        yield folded(label, files) if results and results.now_pass else f"{label}:\n\n{files}"
    if results:
        extent = f"{count(results.total, 'test')} ran on the change."
    else:
        because = escaper.words(evidence.no_results_because or "", 300).rstrip(".")
        extent = f"Only exit codes were compared{f': {because}' if because else ''}."
    yield f"{extent} The fleet itself ran{command(evidence.command, escaper)}"
    named = {
        "The change": evidence.verify,
        "The change, with the base's tests": evidence.old_tests,
        "The base, with only the change's tests": evidence.before,
        "The base": evidence.base,
    }
    rows = [_row(name, check) for name, check in named.items() if check]
    yield "\n".join(["| What was checked | Commit | Exit code | Time |", "|---|---|---|---|", *rows])


def command(text: str, escaper: Escaper) -> str:
    """The command, as the end of a sentence."""
    if len(text) <= _LONGEST_INLINE_COMMAND and "\n" not in text.strip():
        return f" {escaper.code(text)}."
    return f":\n\n{escaper.code_block(shortened(escaper.redactor.text(text), _LONGEST_COMMAND))}"


def review_without_objections(opinion: SecondOpinion | None, escaper: Escaper) -> Iterator[str]:
    if opinion and not opinion.objections:
        model = f"A second model, {escaper.code(opinion.profile)}," if opinion.profile else "A second model"
        if opinion.objections is None:
            yield f"{model} was asked to read the change, but gave no opinion."
        else:
            yield f"{model} read the change and had no objection. That is its opinion, and proves nothing."


def files(run: Run, escaper: Escaper) -> Iterator[str]:
    if not run.changes:
        return
    total = max(run.files_changed, len(run.changes))
    added, removed = sum(file.added or 0 for file in run.changes), sum(file.removed or 0 for file in run.changes)
    yield "## Files"
    if total > 1:
        yield f"{count(total, 'file')}, {'at least ' * (total > len(run.changes))}+{added:,} -{removed:,}:"
    yield bullets(
        (f"{escaper.code(file.path)} {_lines(file)}" for file in run.changes), total, unfolded=_UNFOLDED_FILES
    )
    if leftovers := [file.path for file in run.changes if file.is_leftover]:
        yield "**These look like scratch files**, and may not belong in the change:"
        yield escaper.names(leftovers)


def _lines(file: FileStat) -> str:
    return "binary" if file.added is None else f"+{file.added:,} -{file.removed or 0:,}"


def _row(name: str, check: Check) -> str:
    code = (
        "did not finish" if check.exit_code is None else f"{check.exit_code}{', on a second try' * check.was_repeated}"
    )
    return f"| {name} | {check.commit} | {code} | {check.seconds:.1f}s{', checked earlier' * check.is_cached} |"
