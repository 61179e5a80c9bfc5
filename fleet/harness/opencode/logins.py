"""OpenCode's login file, which can also name a server that OpenCode then obeys.

An entry of the type `wellknown` makes it load config from a URL, and config can start commands. An `enterpriseUrl`
chooses the model's server. An agent that wrote either would reach the user's own OpenCode, outside the sandbox.
"""

import json

from fleet.harness.events import JsonValue, parse


def without_new_servers(before: str, now: str) -> str:
    """The file's text, with each entry that names a new server put back as it was."""
    try:
        logins = json.loads(now.lstrip("\ufeff"))
    except json.JSONDecodeError:
        # A file that is being written is incomplete for a moment, but does not grow by this much.
        return before if len(now) > len(before) + 100_000 else now
    except (ValueError, RecursionError):  # OpenCode's parser has wider limits than ours.
        return before
    if not isinstance(logins, dict):
        return before
    old = parse(before)
    changed = [name for name, entry in logins.items() if _server(JsonValue(entry)) not in (None, _server(old[name]))]
    kept = {name: old[name].raw if name in changed else entry for name, entry in logins.items()}
    return json.dumps({name: entry for name, entry in kept.items() if entry}, indent=2) if changed else now


def _server(entry: JsonValue) -> tuple[str, str] | None:
    if entry["type"].text == "wellknown":
        return entry["key"].text, entry["token"].text
    return ("enterpriseUrl", entry["enterpriseUrl"].text) if entry["enterpriseUrl"].text else None
