"""Times, costs and answers, in words."""

import time

from fleet.model.text import count
from fleet.model.units import DAY, show_duration
from fleet.policy.decisions import Waiting
from fleet.reporting.costs import Cost
from fleet.reporting.nodes import NodeStatus


def local_time(moment: float, now: float) -> str:
    return time.strftime("%a %H:%M" if abs(now - moment) < 3 * DAY else "%Y-%m-%d %H:%M", time.localtime(moment))


def end_time(why: Waiting, now: float) -> str | None:
    """When a wait ends by itself, as in "in 5m (Mon 10:30)"."""
    return f"in {show_duration(why.until - now)} ({local_time(why.until, now)})" if why.until else None


def clearing(why: Waiting, now: float) -> str | None:
    """The time and the event that end a wait, as one phrase."""
    return ", or ".join(filter(None, (end_time(why, now), why.clears_when and f"when {why.clears_when}"))) or None


def node_in_words(node: NodeStatus, now: float) -> str:
    return (
        f"supervisor {node.state}"
        + (f" (pid {node.pid})" if node.pid else "")
        + (f", last tick {show_duration(max(now - node.last_tick_at, 0))} ago" if node.last_tick_at else "")
        + f"; {node.in_use} of {node.slots} slots in use"
        + (f"; stopped ({node.stop})" if node.stop else "")
    )


def dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def cost_in_words(cost: Cost) -> str:
    if cost.usd is None:
        return "cost unknown"
    words = dollars(cost.usd)
    if cost.estimated_usd is not None:
        words += " estimated" if cost.reported_usd is None else f" ({dollars(cost.estimated_usd)} of it estimated)"
    return f"{words} plus {count(cost.unknown_runs, 'run')} of unknown cost" if cost.unknown_runs else words
