"""What every harness's adapter provides. Adapters start nothing and write nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import field
from importlib import import_module
from pathlib import Path
from typing import Protocol

from fleet.model.frozen import frozen
from fleet.model.runs import Outcome, Usage
from fleet.model.settings import Command, HarnessKind, Profile


@frozen
class Skill:
    """One place where a harness finds a skill."""

    name: str
    path: Path
    is_agent: bool = False
    """OpenCode's agent files are started differently from its commands."""
    is_suites: bool = True
    """The autospec suite's skill also needs the network, /tmp and ~/.autospec."""


@frozen
class AgentRequest:
    profile: Profile
    text: str
    """The prompt, or the skill's arguments."""
    cwd: Path
    git_dirs: tuple[Path, ...]
    """The folders that a commit in `cwd` writes to."""
    env: Mapping[str, str]
    """The allow-listed environment that the harness will get."""
    skill: Skill | None = None
    max_usd: float | None = None

    @property
    def is_suites(self) -> bool:
        return self.skill is not None and self.skill.is_suites


@frozen
class Invocation:
    argv: Command
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    """Laid over the job's."""
    caps_cost: bool = False
    """The harness has been given the job's `max_usd`, and stops there by itself."""


@frozen
class HarnessReport:
    """What the harness's own records say. The words of the model or a tool decide only `final_message`."""

    fault: Outcome | None = None
    """`usage_limit`, `auth_failed`, `unavailable` or `agent_failed`. None: it ended normally."""
    error: str = ""
    """The harness's words for the fault, if it had any."""
    resets_at: float | None = None
    usage: Usage = field(default_factory=Usage)
    denials: tuple[str, ...] = ()
    """The tools that it was not allowed to use."""
    final_message: str = ""
    """The model's last message."""
    model_answered: bool = False
    reached_max_usd: bool = False


class Reader(Protocol):
    """Follows one run's output. No line, however broken, makes it raise."""

    @property
    def is_done(self) -> bool:
        """The final result is in and nothing has followed, so a process that lingers has only hung."""

    @property
    def is_hopeless(self) -> bool:
        """It is retrying past our cap, or waiting out a limit, and should be ended."""

    def read(self, line: bytes) -> None:
        """One line of stdout."""

    def read_stderr(self, line: bytes) -> None: ...

    def report(self, exit_code: int | None, now: float) -> HarnessReport:
        """`exit_code` is None if we ended the process, and then the records alone decide."""


class Adapter(Protocol):
    """A module of this package, named after its harness."""

    def invocation(self, request: AgentRequest) -> Invocation:
        """Raises PermissionError for a repo whose own hooks it cannot keep from running."""

    def reader(self) -> Reader: ...

    def transcript(self, line: bytes) -> Iterable[str]:
        """What a person should see of one line of stdout. A line that is no event is shown as it is."""

    def skill_places(self, name: str, env: Mapping[str, str]) -> list[Skill]:
        """Where the harness really finds the skill, the best place first."""


def adapter_for(harness: HarnessKind) -> Adapter:
    """Imported on demand, so that a worker carries only its own."""
    adapter: Adapter = import_module(f"fleet.harness.{harness}")
    return adapter
