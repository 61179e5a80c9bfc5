"""`/api/config`, which is public. Its shapes are those of the autospec suite's GUI; see docs/how-to/dashboard.md."""

from typing import Any

from fleet.config.changes import FLEET_KEYS, Changes, address_of, entries_of
from fleet.config.document import label_of
from fleet.config.edit import Draft
from fleet.config.posted import Merge, as_json
from fleet.config.schema import DEFAULT_WORKSPACE, FleetFile
from fleet.gui.editor import file
from fleet.gui.editor.file import Problem, RefusedError
from fleet.model.config import Sources
from fleet.model.secrets import redact

# What the suite answers when there is no file to show.
_SKELETON = {
    "version": 1,
    "workspace": DEFAULT_WORKSPACE,
    "default_profile": "qwen3-6-35b-a3b-laptop",
    "parallel_repos": 2,
    "repos": [],
}


def describe(sources: Sources) -> dict[str, Any]:
    """The answer to `GET /api/config`. `config`, `exists` and `warning` are the suite's fields, and the rest ours."""
    path = sources.fleet_file
    answer = {
        "config": _SKELETON,
        "exists": path.exists(),
        "path": str(path),
        "defaults": {name: FleetFile.model_fields[name].default for name in FLEET_KEYS},
    }
    try:
        draft = file.open_draft(sources)
    except RefusedError as refusal:
        detail = refusal.body["detail"]
        return answer | {"warning": "yaml_partial", "detail": detail, "read_only": detail}
    if path.exists() and path.stat().st_size:
        answer["config"] = as_json(draft.data)
    elif path.exists():
        answer |= {"warning": "yaml_partial", "detail": f"{label_of(path)}: is empty."}
    verdict = file.check(sources, draft)
    config = verdict.config
    addresses = (address_of(entry, path.parent) for entry in entries_of(draft.data))
    return answer | {
        "revision": draft.revision,
        "read_only": file.read_only_reason(sources, draft),
        "names": list(config.repos) if config and not config.control else [each and each.name for each in addresses],
        "profiles": sorted(config.profiles) if config else [],
        "problems": [problem.text for problem in verdict.problems],
    }


def save(sources: Sources, posted: dict[str, Any], revision: str | None) -> dict[str, Any]:
    """Save a `POST /api/config`, and return its answer. With no `revision`, it applies to the file as it is now."""
    with file.locked(sources), file.editing(sources, revision) as draft:
        changes = Changes(draft.data, sources.fleet_file.parent)
        merge = Merge(changes)
        merge.apply(_without_example_profile(sources, draft, posted))
        draft.data = changes.data
        problems = file.check(sources, draft).problems
        errors = [*merge.refused.items()]
        errors += [(_field(each, merge.posted_index), each.message) for each in file.newly_caused(sources, problems)]
        if errors:
            listed = [{"field": redact(field), "message": message} for field, message in errors]
            detail = "\n".join(": ".join(filter(None, error.values())) for error in listed)
            raise RefusedError(400, "invalid_config", detail, errors=listed)
        draft.save()
    answer = {"saved": True, "repos_count": len(entries_of(posted if "repos" in posted else draft.data))}
    return answer | ({"problems": [problem.text for problem in problems]} if problems else {})


def _without_example_profile(sources: Sources, draft: Draft, posted: dict[str, Any]) -> dict[str, Any]:
    """A script may post the skeleton back, and its profile is only an example unless the fleet has it."""
    example = _SKELETON["default_profile"]
    config = file.check(sources, draft).config if posted.get("default_profile") == example else None
    if config is None or example in config.profiles:
        return posted
    return {key: value for key, value in posted.items() if key != "default_profile"}


def _field(problem: Problem, posted_index: dict[int, int]) -> str:
    entry = "" if problem.repo is None else f"repos[{posted_index.get(problem.repo, problem.repo)}]"
    return ".".join(filter(None, (entry, problem.key)))
