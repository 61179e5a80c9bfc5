"""The `routing` block of the fleet file, and what it resolves to."""

from typing import Any, Self

from pydantic import model_validator

from fleet.config import values
from fleet.config.section import ConfigSection, key
from fleet.model.routes import Thinking
from fleet.model.routing import FIELDS, AutoThink, OnDoubt, Routing, Rule

_MATCH = "An RE2 pattern, in any letter case. One that is not valid is a plain string."
_OPENCLAW_LEVELS = dict.fromkeys(("xhigh", "max", "ultra"), Thinking.HIGH) | {"adaptive": Thinking.MEDIUM}
"""The levels that OpenClaw, whose `agents` block we read, has beyond ours, each with the nearest of ours."""


class ThinkingRule(ConfigSection):
    """One item of `auto_think.rules`."""

    match: values.Text = key(_MATCH, required=True)
    level: values.Thinking = key("The level for a task that matches.", required=True)


class AutoThinkBlock(ConfigSection):
    """`routing.auto_think`, or `agents.defaults.autoThink`."""

    enabled: values.Flag = key("Chooses the thinking level from the task's text.", default="true")
    floor: values.Thinking = key("The lowest level that is chosen. A directive or a label can go lower.", default="off")
    ceiling: values.Thinking = key(
        "The highest level that is chosen. A directive or a label can go higher.", default="high"
    )
    rules: list[ThinkingRule] = key("Your own rules. The first that matches wins.", default=[])

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if list(Thinking).index(self.floor) > list(Thinking).index(self.ceiling):
            raise ValueError(f"has its floor ({self.floor}) above its ceiling ({self.ceiling}). Swap them.")
        return self


class RouteRule(ConfigSection):
    """One item of `routing.rules`."""

    match: values.Text = key(_MATCH, required=True)
    kind: values.Kind | None = key("The kind of a task that matches.")
    workflow: values.Workflow | None = key("The workflow of a task that matches.")
    role: values.Role | None = key("The role of a task that matches.")
    tier: values.Tier | None = key("The tier of a task that matches.")

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if self.model_fields_set == {"match"}:
            raise ValueError("sets nothing. Add a kind, workflow, role or tier.")
        return self


class PromptsBlock(ConfigSection):
    """`routing.prompts`: your own text in place of a part of the prompt."""

    workflow: dict[values.Workflow, values.Text] = key("Your text for each workflow.", default={})
    role: dict[values.Role, values.Text] = key("Your text for each role.", default={})
    tier: dict[values.Tier, values.Text] = key("Your text for each tier.", default={})


class RoutingBlock(ConfigSection):
    """`routing` in the fleet file."""

    on_doubt: values.OnDoubt = key("What to do when a route is [doubtful](routing.md#doubt).", default="proceed")
    router_profile: values.ProfileName | None = key("The profile that advises under `on_doubt: router`.")
    tiers: dict[values.Tier, values.ProfileName] = key("The profile for each tier, in place of the repo's.", default={})
    thinking_default: values.Thinking | None = key("The level when nothing else decides. Default: `medium`.")
    auto_think: AutoThinkBlock | None = key("How the thinking level is chosen.")
    rules: list[RouteRule] = key("Your own rules. For each field, the first that matches wins.", default=[])
    prompts: PromptsBlock | None = key("Replaces parts of the prompt.")
    commands: dict[values.Workflow, values.SlashCommand] = key(
        "An installed command that takes a workflow's tasks, such as `debug: /octo:debug`.", default={}
    )

    @model_validator(mode="after")
    def _router_has_a_profile(self) -> Self:
        if self.on_doubt is OnDoubt.ROUTER and not self.router_profile:
            raise ValueError("has `on_doubt: router` but no router_profile. Name a cheap profile there.")
        return self


class AgentDefaults(ConfigSection):
    """`agents.defaults`. Its other keys are ignored."""

    autoThink: AutoThinkBlock | None = key("As `routing.auto_think`.")  # noqa: N815 (another tool's names)
    thinkingDefault: values.Thinking | None = key(  # noqa: N815
        "As `routing.thinking_default`. Here and in `autoThink`, `xhigh`, `max` and `ultra` are read as `high`, and "
        "`adaptive` as `medium`."
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        return _with_our_levels(_known_keys(cls, data))

    @property
    def auto_think(self) -> AutoThinkBlock | None:
        return self.autoThink

    @property
    def thinking_default(self) -> Thinking | None:
        return self.thinkingDefault


class AgentsBlock(ConfigSection):
    """`agents` in the fleet file, as OpenClaw writes it."""

    defaults: AgentDefaults | None = key("Nothing else of this block is read.")

    @classmethod
    def expand(cls, data: Any) -> Any:
        return _known_keys(cls, data)


def _known_keys(section: type[ConfigSection], data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    return {name: value for name, value in data.items() if name in section.model_fields}


def _with_our_levels(data: Any, name: str = "") -> Any:
    """Replace OpenClaw's own thinking levels, at any depth of `data`, which is the value of the key `name`."""
    if isinstance(data, dict):
        return {inner: _with_our_levels(value, inner) for inner, value in data.items()}
    if isinstance(data, list):
        return [_with_our_levels(item) for item in data]
    if isinstance(data, str) and name in ("thinkingDefault", "floor", "ceiling", "level"):
        return _OPENCLAW_LEVELS.get(data.strip().lower(), data)
    return data


def resolve_routing(block: RoutingBlock | None, agents: AgentsBlock | None) -> Routing:
    block, theirs = block or RoutingBlock(), (agents.defaults if agents else None) or AgentDefaults()
    think = block.auto_think or theirs.auto_think or AutoThinkBlock()
    rules = [Rule(r.match, {name: value for name, value in r if value and name in FIELDS}) for r in block.rules]
    rules += [Rule(rule.match, {"thinking": rule.level}) for rule in think.rules]
    prompts = block.prompts or PromptsBlock()
    return Routing(
        on_doubt=block.on_doubt,
        router_profile=block.router_profile,
        tiers={tier.value: profile for tier, profile in block.tiers.items()},
        thinking_default=block.thinking_default or theirs.thinking_default,
        auto_think=AutoThink(think.enabled, think.floor, think.ceiling),
        rules=tuple(rules),
        prompts={f"{name}:{value}": text for name, parts in prompts for value, text in parts.items()},
        commands={workflow.value: command for workflow, command in block.commands.items()},
    )
