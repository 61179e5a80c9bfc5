"""What every harness's adapter provides. Adapters start nothing and write nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import field
from importlib import import_module
from pathlib import Path
from typing import Protocol

from fleet.harness.versions import SupportedVersions, Version
from fleet.model.frozen import frozen
from fleet.model.logins import LoginSharing
from fleet.model.runs import Outcome, Usage
from fleet.model.sandbox import Gateway
from fleet.model.settings import AGENT_HARNESSES, Command, HarnessKind, Profile, SandboxSettings


@frozen
class Skill:
    """One place where a harness finds a skill."""

    name: str
    path: Path
    is_agent: bool = False
    """Whether it is one of OpenCode's agent files, which are started differently from its commands."""
    is_suite_skill: bool = True
    """Whether it is the autospec suite's skill, which also needs the network, /tmp and ~/.autospec."""


@frozen
class ContextNeeds:
    """How much of a model's context a harness needs, in tokens."""

    own_prompt: tuple[int, int]
    """The lowest and the highest estimate of the tokens of its instructions and tools, which come before the task."""
    comfortable: int
    """The smallest context that it is ever told to use. With less, it would compact after every step."""
    compacts_within: int
    """The tokens that its conversation and an answer reach before it compacts, when it is told `comfortable`."""


@frozen
class AgentRequest:
    profile: Profile
    text: str
    """The prompt, or the skill's arguments."""
    cwd: Path
    writable: tuple[Path, ...]
    """The other folders that it must be able to write to: git's, and that of its report."""
    env: Mapping[str, str]
    """The allow-listed environment that the harness will get."""
    skill: Skill | None = None
    max_usd: float | None = None
    sandbox: SandboxSettings | None = None
    login: str = field(default="", repr=False)
    """The text of the adapter's `login_file`. It is read only for a run that `has_own_home`."""
    version: Version | None = None
    """The version of the harness's program, if it named one."""
    max_tokens: int | None = None

    @property
    def has_own_home(self) -> bool:
        """Whether it runs in bubblewrap, with an empty HOME and a gateway. The user's own wrapper has neither."""
        return self.sandbox is not None and not self.sandbox.command

    def is_listed(self, path: Path) -> bool:
        """Whether the user has shown the path to the sandbox."""
        return self.sandbox is not None and any(map(path.is_relative_to, self.sandbox.read + self.sandbox.write))

    @property
    def is_suite_skill(self) -> bool:
        return self.skill is not None and self.skill.is_suite_skill

    @property
    def skill_files(self) -> tuple[Path, ...]:
        return (self.skill.path,) if self.skill else ()


@frozen
class SandboxNeeds:
    """What a harness needs in a sandbox, beyond its program and the run's folders."""

    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Variables to override. An API key that is not among them is withheld."""
    hosts: tuple[str, ...] = ()
    gateway: Gateway | None = None
    gateway_url: str | None = None
    """The base URL that takes the place of the model server's."""
    user_files: tuple[tuple[Path, Path], ...] = ()
    """Each place under the sandbox's HOME, with the file or folder to show there read-only if it exists."""
    login: LoginSharing | None = None
    """How to share the adapter's `login_file`, if the run uses it."""


@frozen
class Invocation:
    argv: Command
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables to add to the request's environment, or to override there."""
    caps_cost: bool = False
    """The harness has been given the request's `max_usd`, and stops there by itself."""
    needs: SandboxNeeds = field(default_factory=SandboxNeeds)
    """Its `env` lies beneath the invocation's own."""
    prompt_files: tuple[Path, ...] = ()
    """The files that the harness itself adds to its first prompt, where they exist: the skill, and instructions."""


@frozen
class SandboxProbe:
    """How to find out, without calling a model, whether a harness's own sandbox starts on this machine."""

    commands: tuple[Command, ...]
    """Each runs `true` in that sandbox. The next is tried only if the harness rejects the command line."""
    config_variable: str
    """The variable that moves the harness's config folder, so that the probe writes nothing in the user's."""
    config_file: Path
    """The user's settings, which the probe still needs."""


class MissingCommandError(OSError):
    """The harness has no such slash command. That fails only the tasks that are routed to it."""


@frozen
class HarnessReport:
    """What the harness's own records say. The words of the model or a tool decide only `final_message`."""

    fault: Outcome | None = None
    """Why it failed: `usage_limit`, `auth_failed`, `unavailable` or `agent_failed`. None if it ended normally."""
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
        """Whether the final result is in and nothing has followed. A process that lingers after that has hung."""

    @property
    def should_abort(self) -> bool:
        """Whether the harness should be ended, because it is retrying past our cap or waiting out a limit."""

    def read(self, line: bytes) -> None:
        """Take in one line of stdout."""

    def read_stderr(self, line: bytes) -> None: ...

    def report(self, exit_code: int | None, now: float) -> HarnessReport:
        """Sum up the run so far. `exit_code` is None if we ended the process, and then the records alone decide."""


class Adapter(Protocol):
    """All that the fleet knows about one harness: a module or folder here, named after its `HarnessKind`."""

    DISPLAY_NAME: str
    """The product's name in messages, such as "Claude Code"."""
    LOGIN_COMMAND: str
    """What a person runs to log in."""
    VERSIONS: SupportedVersions
    CONTEXT_NEEDS: ContextNeeds
    TIER_MODELS: tuple[str | None, str | None]
    """The models of the built-in profiles: the cheaper one, then the top one. None leaves the choice to the harness."""
    MODEL_PATTERN: str | None
    """Matches the whole lower-case name of its vendor's models. A profile with one of them need name no harness."""
    API_KEY_VARIABLES: tuple[str, ...]
    """The variables that hold API keys. Given one of them, the harness bills its owner instead of using the login."""
    CONFIG_VARIABLES: tuple[str, ...]
    """The variables that move its config. Every run gets them, and a service records them, so none may be a secret."""
    REPORTS_WEEKLY_USAGE: bool
    """Whether its reader says how much of a subscription's week is used, which an account's `reserve` needs."""

    def invocation(self, request: AgentRequest) -> Invocation:
        """Build the command to run. Raises PermissionError if it cannot keep the repo's own hooks from running."""

    def sandbox_probe(self, profile: Profile, env: Mapping[str, str]) -> SandboxProbe | None:
        """How to try the harness's own sandbox, or None if this profile uses none."""

    def key_variables(self, profile: Profile, env: Mapping[str, str]) -> tuple[str, ...]:
        """The variables that it would really take an API key from, for a profile with no `base_url`."""

    def login_file(self, env: Mapping[str, str]) -> Path:
        """Where the harness stores its login."""

    def reader(self) -> Reader: ...

    def transcript(self, line: bytes) -> Iterable[str]:
        """What a person should see of one line of stdout. A line that is no event is shown as it is."""

    def skill_locations(self, name: str, env: Mapping[str, str]) -> list[Skill]:
        """Where the harness really finds the skill, the best place first."""

    def suite_skill_paths(self, name: str, env: Mapping[str, str]) -> list[Path]:
        """Where the autospec suite's installer writes the skill, whether or not the harness looks there."""


def adapter_for(harness: HarnessKind) -> Adapter:
    """The adapter of an agent harness. It is imported on demand, so that `status` does not pay for it."""
    adapter: Adapter = import_module(f"fleet.harness.{harness}")
    return adapter


def all_adapters() -> dict[HarnessKind, Adapter]:
    """Import the adapter of every agent harness, and return them in the registry's order."""
    return {harness: adapter_for(harness) for harness in AGENT_HARNESSES}


def display_names(harnesses: Iterable[HarnessKind]) -> str:
    """The names of one or more harnesses as part of a sentence, such as "Claude Code, Codex and OpenCode"."""
    *others, last = (adapter_for(harness).DISPLAY_NAME for harness in harnesses)
    return f"{', '.join(others)} and {last}" if others else last
