"""How a finished change moves between its author and a reviewing model. Whatever happens there, it is published.

task run ─▶ review ─ no objections ──────────────────────▶ publish
                  └─ objections ─▶ one more task run ─▶ review ─▶ publish, with what remains
"""

from dataclasses import replace
from enum import Enum, auto

from fleet.model.agent_report import SecondOpinion
from fleet.model.runs import PROVIDER_FAULTS, PUBLISHED, MissingResource, Outcome, Result, Run, RunKind

_MOST_FAILURES = 3
"""After this many runs fail through their provider's fault, the change is published without them."""


class Next(Enum):
    RUN = auto()
    """The review, or the attempt that answers it."""
    PUBLISH = auto()


def after_run(earlier: SecondOpinion | None, run: Run, result: Result) -> tuple[SecondOpinion, Next] | None:
    """The task's `SecondOpinion` after the run, and what comes next. None if no finished change waits for a review."""
    if run.kind is RunKind.TASK and result.outcome in PUBLISHED and result.needs_review:
        return SecondOpinion(run.id, run.node, was_revised=earlier is not None), Next.RUN
    if earlier is None:
        return None
    failures = earlier.failures + (result.outcome in (Outcome.AUTH_FAILED, Outcome.UNAVAILABLE))
    if _was_cut_short(result) and failures < _MOST_FAILURES:
        return replace(earlier, failures=failures), Next.RUN
    if run.kind is RunKind.REVIEW:
        objections = result.report.objections if result.outcome is Outcome.REVIEWED and result.report else None
        opinion = replace(earlier, is_due=False, profile=run.profile, objections=objections)
        return opinion, Next.RUN if objections and not earlier.was_revised else Next.PUBLISH
    # The attempt failed or added nothing, so the objections stand. If it did succeed, its account is the newer one.
    return replace(earlier, run_id=run.id) if result.outcome in PUBLISHED else earlier, Next.PUBLISH


def _was_cut_short(result: Result) -> bool:
    """Whether an outage or a stop ended the run. A hold or a stop then keeps it from being repeated at once."""
    is_a_stop = result.outcome is Outcome.STOPPED and not result.signalled
    return is_a_stop or (result.outcome in PROVIDER_FAULTS and result.lacking is not MissingResource.BUDGET)
