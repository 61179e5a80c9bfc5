"""What is doubtful in a config that is valid."""

from fleet.model.config import Config
from fleet.policy.decisions import CONFIG_FAULTS
from fleet.policy.plan import plan
from fleet.policy.snapshot import Snapshot

_KEPT_LOCAL = (
    "it keeps using the local task list, because it has tasks there. "
    "Set `tracker: local` to keep it so, or `tracker: gitlab` for GitLab's issues and merge requests."
)


def warnings_about(config: Config) -> list[str]:
    """Warnings about repos that are valid, but may not run as meant. Those that share a reason share a line."""
    repos: dict[str, list[str]] = {_KEPT_LOCAL: list(config.kept_local)} if config.kept_local else {}
    for name, decision in plan(Snapshot(config), now=0).repos.items():
        if decision.code in CONFIG_FAULTS:
            repos.setdefault(decision.reason, []).append(name)
    return [
        f"{first}{f' and {len(others)} more' if others else ''}: {reason}" for reason, (first, *others) in repos.items()
    ]
