"""What the supervisor says once, and not at every tick."""

import logging

from fleet.model.config import Config
from fleet.model.runs import Run
from fleet.model.text import count
from fleet.policy.decisions import NEEDS_A_PERSON, Code, Decision, Snapshot

log = logging.getLogger(__name__)


class Announcements:
    def __init__(self) -> None:
        self._obstacles: set[Decision] = set()
        self._forwarding: str | None = None

    def supervising(self, config: Config, adopted: list[Run]) -> None:
        amounts = count(len(config.repos), "repo"), count(config.slots, "slot"), count(len(adopted), "live run")
        log.info("supervising %s with %s; adopted %s.", *amounts, extra={"event": "supervising"})

    def obstacles(self, decisions: list[Decision], snapshot: Snapshot) -> None:
        found = [
            d for d in decisions if d.code in NEEDS_A_PERSON or (d.code is Code.UNKNOWN and d.repo in snapshot.queues)
        ]
        for decision in found:
            if decision not in self._obstacles:
                log.warning(
                    "%s: %s", decision.repo, decision.reason, extra={"event": decision.code, "repo": decision.repo}
                )
        self._obstacles = set(found)

    def forwarding(self, sentence: str | None) -> None:
        if sentence and sentence != self._forwarding:
            log.info(sentence, extra={"event": "stop"})
        self._forwarding = sentence
