"""Writes the comment that says what a follow-up round did, or why it did nothing."""

from collections import Counter
from collections.abc import Sequence

from fleet.model.follow_up import Round, Trigger
from fleet.model.runs import Outcome, Run
from fleet.model.secrets import Redactor
from fleet.model.text import count
from fleet.trackers.proposal.blocked import blocked_hosts
from fleet.trackers.proposal.escaping import Escaper
from fleet.trackers.proposal.quoting import quoted

_SUMMARY_BYTES = 10_000
_NOUNS = {Trigger.REVIEW: "review comment", Trigger.CI: "failed check", Trigger.CONFLICT: "conflict", None: "request"}


def write_reply(round_: Round, run: Run, words: str, secrets: Sequence[str]) -> str:
    """The reply to a round. `words` are the agent's own."""
    tally = Counter(signal.trigger for signal in round_.signals)
    subject = ", ".join(count(tally[trigger], noun) for trigger, noun in _NOUNS.items() if tally[trigger])
    if round_.failure:
        outcome = (
            f"**Nothing was pushed**: {round_.failure}. To have it try again, start a comment with `/fleet` and an "
            f"instruction. The fleet's operator can see the details with `autospec-fleet logs {run.id}`."
        )
    elif run.outcome is Outcome.VERIFIED:
        outcome = (
            f"It pushed {run.commit_id}, which passes `verify` in a fresh clone. "
            "The fleet's description has the evidence."
        )
    else:
        outcome = (
            f"It pushed {run.commit_id}, which is **not verified** (`{run.outcome}`). The fleet's description says why."
        )
    parts = [f"autospec-fleet followed up on {subject}.", outcome, *blocked_hosts(run.blocked_hosts, secrets)]
    if words.strip():
        parts.append("*The agent's own words. These are its claims, and were not checked.*")
        parts.append(quoted(words, Escaper(Redactor(secrets)), _SUMMARY_BYTES))
    return "\n\n".join(parts)
