"""What the supervisor logs once, and not at every tick."""

import logging

from fleet.model.config import Config
from fleet.model.runs import Run
from fleet.model.text import count
from fleet.policy.decisions import CONFIG_FAULTS, Code
from fleet.policy.plan import Plan

log = logging.getLogger(__name__)


class Announcements:
    def __init__(self) -> None:
        self._obstacles: set[tuple[str | None, str, str]] = set()
        self._forwarding: str | None = None

    def supervising(self, config: Config, adopted: list[Run]) -> None:
        amounts = count(len(config.repos), "repo"), count(config.slots, "slot"), count(len(adopted), "live run")
        log.info("supervising %s with %s; adopted %s.", *amounts, extra={"event": "supervising"})

    def obstacles(self, plan: Plan) -> None:
        """Log each new obstacle that no failure has logged already."""
        found: list[tuple[str | None, str, str]] = [
            (repo, decision.code, f"{repo}: {decision.reason}")
            for repo, decision in plan.repos.items()
            if decision.code in CONFIG_FAULTS or (decision.code is Code.UNKNOWN and repo in plan.snapshot.queues)
        ]
        if (halt := plan.snapshot.halt) and halt.is_total:
            found.append((None, "error", halt.reason))
        for repo, event, message in (obstacle for obstacle in found if obstacle not in self._obstacles):
            log.warning("%s", message, extra={"event": event, "repo": repo})
        self._obstacles = set(found)

    def forwarding(self, sentence: str | None) -> None:
        if sentence and sentence != self._forwarding:
            log.info(sentence, extra={"event": "stop"})
        self._forwarding = sentence
