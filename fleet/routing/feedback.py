"""How the signals of a follow-up round are put to the agent."""

from collections.abc import Iterable

from fleet.model.follow_up import Signal, Trigger
from fleet.routing.html_comments import without_html_comments


def describe_signals(signals: Iterable[Signal]) -> str:
    return "\n\n".join(f"## {_heading(signal)}\n\n{_words(signal)}".strip() for signal in signals)


def _words(signal: Signal) -> str:
    is_markdown = signal.trigger in (Trigger.REVIEW, None)
    return without_html_comments(signal.text) if is_markdown else signal.text


def _heading(signal: Signal) -> str:
    match signal.trigger:
        case Trigger.CI:
            return f'The check "{signal.author}" failed{". This is the end of its log" * bool(signal.text)}'
        case Trigger.CONFLICT:
            return "The branch conflicts with its base"
        case Trigger.REVIEW:
            place = f" on {signal.path}{f', line {signal.line}' * bool(signal.line)}" if signal.path else ""
            return f"Review by {signal.author}{place}"
        case None:
            return f"Request by {signal.author}"
