"""The `issues` block, which gives a repo its tasks from a tracker other than its code host."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from fleet.config import parsers, values
from fleet.config.document import Document
from fleet.config.section import ConfigSection, key
from fleet.model.address import Address
from fleet.model.settings import IssueSettings, Repo, Server, WorkerKind
from fleet.trackers.adapter import adapter_for

_NEEDED = {"source": "linear", "team": "ENG"}


class IssuesBlock(ConfigSection):
    """`issues`, among the settings. A repo's block adds to the fleet's. See [Linear](../how-to/trackers.md#linear)."""

    source: values.IssueTracker | None = key("The tracker that has the issues. Required.", example="linear")
    team: values.TeamKey | None = key("The team's key, as in the names of its issues. Required.", example="ENG")
    project: values.Text | None = key("Only the issues of the project with this name.")
    label: values.Label | None = key("Only the issues that have this label, beside the one that queues them.")
    api_url: values.Server | None = key("The address of its API. Default: the public one.")


def _expand_false(value: Any) -> Any:
    """Turn `false` into no block."""
    if isinstance(value, dict):
        return value
    if isinstance(value, str) and parsers.FLAGS.get(value.strip().lower()) is False:
        return None
    raise ValueError("is not false or a mapping. Write one like {source: linear, team: ENG}.")


Issues = Annotated[IssuesBlock | None, BeforeValidator(_expand_false)]


def resolve_issues(top: IssuesBlock | None, own: IssuesBlock | None, address: Address) -> IssueSettings | None:
    """Return a builtin repo's mapping. An incomplete one is None too, and `refuse_unusable_issues` reports it."""
    keys = _merged(top, own)
    if not keys.keys() >= _NEEDED.keys():
        return None
    api_url = adapter_for(keys["source"]).api_url(address, keys.get("api_url"))
    assert api_url
    return IssueSettings(Server(keys["source"], api_url), keys["team"], keys.get("project"), keys.get("label"))


def refuse_unusable_issues(
    fleet: Document, top: IssuesBlock | None, entries: Mapping[int, tuple[IssuesBlock | None, Repo]]
) -> None:
    """Report each `issues` that cannot work. `entries` has each repo that has not opted out, with its own block.

    At the top of a mixed fleet, the block is for the builtin repos.
    """
    needs_builtin = "needs `worker: builtin`, since /autospec-run reads only GitHub's issues. Set that, or remove this."
    if top and entries and all(repo.worker is not WorkerKind.BUILTIN for _, repo in entries.values()):
        fleet.add_problem(("issues",), needs_builtin)
    owners: dict[object, str] = {}
    for index, (own, repo) in entries.items():
        place = ("repos", index, "issues") if own else ("repos", index)
        if repo.worker is not WorkerKind.BUILTIN:
            if own:
                fleet.add_problem(place, needs_builtin)
        elif mapping := repo.issues:
            same = (mapping.server, mapping.team, (mapping.project or "").casefold(), (mapping.label or "").casefold())
            if (owner := owners.setdefault(same, repo.name)) != repo.name:
                problem = f"{repo.name} takes the very same issues as {owner}, so neither could work on them."
                fleet.add_problem(place, f"{problem} Give each repo its own `project` or `label` under `issues`.")
        elif top or own:
            missing = " and ".join(f"`{name}: {it}`" for name, it in _NEEDED.items() if name not in _merged(top, own))
            fleet.add_problem(
                place, f"has an incomplete `issues`. Add {missing} to it, here or at the top of the file."
            )


def _merged(*blocks: IssuesBlock | None) -> dict[str, Any]:
    return {name: value for block in blocks if block for name, value in block if value is not None}
