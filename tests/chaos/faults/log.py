"""What the faults did, for the checks to compare with what the fleet did."""

import math
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto


class Effect(Enum):
    """What a fault may do to the runs that are live on a node."""

    INTERRUPTS = auto()
    """They may end early, and must not be charged."""
    KILLS = auto()
    """They may be lost, which is charged, or be taken over by another node."""
    NO_STORE = auto()
    """The node cannot count on its database, so its commands may fail."""
    NO_SUPERVISOR = auto()
    """Nothing renews their leases."""


@dataclass
class Period:
    node: str
    effects: tuple
    start: float
    end: float = math.inf


@dataclass
class FaultLog:
    landed: Counter = field(default_factory=Counter)
    killed: set = field(default_factory=set)
    """The runs whose worker or agent was killed."""
    periods: list = field(default_factory=list)
    reviews: dict = field(default_factory=dict)
    """The task that each review was for, by the word that its text holds."""
    requests: Counter = field(default_factory=Counter)
    """How many rounds people asked for, by task."""
    stops: list = field(default_factory=list)
    """Each `stop`, cron pass and `gc` that was tried, and whether it worked."""
    answers: list = field(default_factory=list)
    """Each thing that `status` had to say during a fault, and whether it did."""

    @contextmanager
    def affecting(self, nodes, *effects):
        periods = [Period(node.name, effects, time.time()) for node in nodes]
        self.periods += periods
        try:
            yield
        finally:
            for period in periods:
                period.end = time.time()

    def affected(self, node, effect, start, end=math.inf):
        """Whether a fault had that effect on the node of that name at some time between `start` and `end`."""
        return any(
            period.node == node and effect in period.effects and period.start <= end and start <= period.end
            for period in self.periods
        )
