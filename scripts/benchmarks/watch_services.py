"""The tests' fake of each service, on a simulated clock, and how much of each of its rate limits has been used."""

import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet.model.units import HOUR

# By name, because the tests are neither installed nor typed.
sys.path.insert(0, str(Path(__file__).parents[2]))
fake_forge, github, gitlab, linear = (
    importlib.import_module(f"tests.support.{name}") for name in ("fake_forge", "github", "gitlab", "linear_hub")
)

SECONDS_PER_REPO = 0.09
"""How long GitHub is assumed to take over each repo in a query."""


@dataclass
class Service:
    hub: Any
    """What the repos are made on."""
    server: Any
    """The fake that is measured."""
    usage: Callable[[], Mapping[str, tuple[int, int]]]
    """Returns what has been used of each limit so far, and that limit."""
    is_rerunning: Callable[[Any, str], bool]
    """Returns whether a job on this commit of a repo has been started again."""

    def settings(self, repo: Any) -> dict[str, object]:
        return {"tracker": self.hub.kind, "api_url": self.hub.api_url, **linear.issue_settings(repo)}


@contextmanager
def _github(folder: Path) -> Iterator[Service]:
    def usage() -> dict[str, tuple[int, int]]:
        names = {"graphql": "GraphQL points an hour", "core": "REST requests an hour"}
        return {name: (hub.points[resource], hub.hourly[resource]) for resource, name in names.items()}

    with github.github_hub(folder, fake_forge.SimulatedClock()) as hub:
        hub.seconds_per_repo = SECONDS_PER_REPO
        yield Service(hub, hub, usage, lambda repo, commit: repo.commits[commit].checks["test"].state == "pending")


@contextmanager
def _gitlab(folder: Path) -> Iterator[Service]:
    def usage() -> dict[str, tuple[int, int]]:
        return {
            f"{what} {'an hour' if seconds == HOUR else 'in the busiest minute'}": (used, hub.limits[what, seconds])
            for (what, seconds), used in hub.peaks.items()
        }

    with gitlab.gitlab_hub(folder, fake_forge.SimulatedClock()) as hub:
        yield Service(hub, hub, usage, lambda repo, commit: repo.pipeline_of(commit).status == "pending")


@contextmanager
def _linear(folder: Path) -> Iterator[Service]:
    """One team with guests has a project for each repo, and the code is on GitHub."""

    def usage() -> dict[str, tuple[int, int]]:
        return {f"{name} an hour": (server.points[name], most) for name, most in server.hourly.items()}

    with _github(folder) as forge, linear.linear_server(forge.hub.clock) as server:
        yield Service(linear.Hub(server, forge.hub), server, usage, forge.is_rerunning)


SERVICES: dict[str, Callable[[Path], AbstractContextManager[Service]]] = {
    "GitHub": _github,
    "GitLab": _gitlab,
    "Linear": _linear,
}
