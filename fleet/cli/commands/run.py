"""`run`"""

import os
import re
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import click

from fleet.cli.commands.dry_run import show_decisions
from fleet.cli.options import FILE, FOLDER, config_options, here, json_option, parse_urls, queue_bin_option
from fleet.cli.output import say, warn
from fleet.config import snapshot
from fleet.host.service.env_file import read_env_file
from fleet.model.config import Config, Overrides, Sources
from fleet.model.errors import UsageError
from fleet.observe.heartbeat import Health, check_supervisor
from fleet.store.store import Store
from fleet.supervisor import stops


def _load_env_file(_: click.Context, __: click.Parameter, path: Path | None) -> None:
    if path:
        os.environ.update(read_env_file(here(path)))


@click.command()
@click.option(
    "--once",
    is_flag=True,
    help="Make one pass and exit, as cron needs: collect results, publish them and start runs, which carry on.",
)
@click.option(
    "--drain", is_flag=True, help="Exit when no work is left that can start. The exit code is 1 if a task was parked."
)
@click.option("--stay", is_flag=True, help="After `stop`, wait for `resume` instead of exiting.")
@click.option(
    "--http",
    "port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Serve the dashboard, /healthz and /metrics on 127.0.0.1. Implies --stay.",
)
@click.option("--dry-run", is_flag=True, help="Print the decisions and change nothing.")
@click.option("--resume", is_flag=True, help="Undo an earlier `stop` first.")
@click.option("--profile", metavar="NAME", help="Use this profile for every repo.")
@click.option(
    "--parallel",
    type=click.IntRange(min=1),
    metavar="N",
    help="Have at most N runs at once. It cannot raise the configured limit.",
)
@click.option(
    "--repo",
    "urls",
    metavar="URL",
    multiple=True,
    help="Work only on this repo, even if the fleet file does not list it. Can be repeated.",
)
@click.option("--workspace", type=FOLDER, help="The folder for the fleet's own copies of the repos.")
@queue_bin_option
@click.option("--worker-id-prefix", metavar="ID", help="Replaces `fleet` in the worker ids given to /autospec-run.")
@click.option(
    "--env-file",
    type=FILE,
    callback=_load_env_file,
    is_eager=True,  # The other options look at PATH.
    expose_value=False,
    help="Take variables from this file of NAME=value lines, if it exists.",
)
@click.option(
    "--quiet", is_flag=True, help="Say nothing if the fleet is stopped or already has a supervisor, as suits cron."
)
@click.option(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The format of the log.",
)
@json_option
@config_options
def run(
    sources: Sources,
    once: bool,
    drain: bool,
    stay: bool,
    port: int | None,
    dry_run: bool,
    resume: bool,
    profile: str | None,
    parallel: int | None,
    urls: tuple[str, ...],
    workspace: Path | None,
    queue_bin: str | None,
    worker_id_prefix: str | None,
    quiet: bool,
    log_format: str,
    as_json: bool,
) -> None:
    """Supervise the fleet, in the foreground.

    \b
    SIGINT, SIGTERM  let the live runs finish, then exit; a second one ends them
    SIGHUP           reload the config
    SIGUSR2          exit now, and leave the workers to the next supervisor
    """
    stay = stay or port is not None
    if once + drain + stay > 1:
        raise UsageError("--once, --drain and --stay (or --http) cannot be used together. Choose one.")
    if as_json and not dry_run:
        raise UsageError("--json works only with --dry-run. For a log in JSON, use --log-format json.")
    if worker_id_prefix is not None and not re.fullmatch(r"\w[\w.:-]*", worker_id_prefix, re.ASCII):
        raise UsageError(f'--worker-id-prefix: "{worker_id_prefix}" is not a name. Use letters, digits and . _ : -.')
    repos = tuple(address.url for address in parse_urls(urls))
    sources = replace(
        sources,
        overrides=Overrides(profile, parallel, workspace and here(workspace), repos, queue_bin, worker_id_prefix),
    )
    if dry_run:
        show_decisions(sources, resume=resume, as_json=as_json)
        return

    from fleet.gui.sidecar import sidecar
    from fleet.supervisor.loop import Mode
    from fleet.supervisor.serve import serve

    keeps_last_good = _allows_last_good_config(sources, unattended=once or stay)
    loaded = snapshot.current(sources) if keeps_last_good else snapshot.valid(sources)
    if resume:
        warn(*stops.accept_stored_state(sources))
        stops.resume(sources.state)
    mode = Mode.ONCE if once else Mode.DRAIN if drain else Mode.STAY if stay else Mode.DAEMON
    companion = nullcontext() if port is None else sidecar(sources, port, click.echo)
    code = serve(sources, loaded, mode, companion, json_logs=log_format == "json", quiet=quiet)
    raise SystemExit(_report_existing_supervisor(sources, loaded.config, quiet=quiet) if code is None else code)


def _allows_last_good_config(sources: Sources, *, unattended: bool) -> bool:
    """Whether to fall back on the last good config if the present one is invalid.

    A typo must not stall cron or a service, nor strand live runs. A person at a prompt is better told at once.
    """
    state = sources.state
    if unattended or not state.heartbeat.exists():
        return state.heartbeat.exists()
    with Store.of(state, snapshot.current(sources).config, create=False) as store:
        return bool(store.runs.here())


def _report_existing_supervisor(sources: Sources, config: Config, *, quiet: bool) -> int:
    from fleet.reporting.notifications.notifier import Notifier

    supervisor = check_supervisor(sources.state)
    if supervisor.health is Health.UNHEALTHY:
        warn(f"Another supervisor is already running, but is unhealthy: {supervisor.complaint}")
        Notifier(sources.state).found_unhealthy(config, supervisor, time.time())
        return 1
    pid = f" (pid {supervisor.present.pid})" if supervisor.present else ""
    if not quiet:
        say(f"A supervisor is already running{pid}, so no other was started.")
    return 0
