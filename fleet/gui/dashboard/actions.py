"""What the dashboard's buttons do. Each takes the request's fields, and returns a sentence to show."""

from collections.abc import Mapping
from contextlib import suppress

from fleet.model.config import Sources
from fleet.model.errors import ConfigError, UsageError
from fleet.model.text import count
from fleet.observe.runs import with_latest_result
from fleet.process.locks import is_held
from fleet.process.stopfile import StopMode
from fleet.reporting.view import config_in_force, open_view
from fleet.store.store import Store
from fleet.supervisor import requests
from fleet.supervisor.runs.stopping import request_stop


def stop(sources: Sources, fields: Mapping[str, str]) -> str:
    """Stop the fleet without waiting. Like `stop --no-wait`, it needs no valid config."""
    if fields.get("mode") not in list(StopMode):
        raise UsageError('mode must be "graceful" or "immediate".')
    state, mode = sources.state, StopMode(fields["mode"])
    forwarded = requests.stop(state, mode)
    config = None
    with suppress(ConfigError):
        config = config_in_force(sources)
    with Store.of(state, config) as store:
        live = [run for run in requests.own_runs(store, state) if not with_latest_result(run, state).outcome]
    if mode is StopMode.IMMEDIATE:
        for run in live:
            request_stop(state.run(run.id))  # Holds even if `resume` follows before the worker has looked.
    ending = f"Stopping: {count(len(live), 'run')} to {'end' if mode is StopMode.IMMEDIATE else 'finish'}."
    return " ".join(filter(None, (ending if live else "Stopped.", forwarded)))


def resume(sources: Sources, fields: Mapping[str, str]) -> str:
    if "profile" in fields:
        with open_view(sources, write=True) as view:
            lifted = requests.resume_profile(view.store, view.profile(fields["profile"]))
        return f"Lifted the hold on the {' and the '.join(lifted)}." if lifted else "It had no hold to lift."
    accepted = requests.accept_stored_state(sources)
    if not requests.resume(sources.state):
        return " ".join(accepted) or "The fleet was not stopped."
    is_watched = is_held(sources.state.supervisor_lock)
    return "Resumed." if is_watched else "Resumed. Work starts at the next `autospec-fleet run`."


def retry(sources: Sources, fields: Mapping[str, str]) -> str:
    if not (name := fields.get("name")):
        raise UsageError("name must be a task, like owner/name#7, or a repo.")
    with open_view(sources, write=True) as view, view.store.transaction():
        return requests.retry_named(view, name)
