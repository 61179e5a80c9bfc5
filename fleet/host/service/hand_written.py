"""The crontab lines that start this fleet, and that `service install` did not write."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice, pairwise
from pathlib import Path

from fleet.host.service import cron
from fleet.host.service.definition import HandWritten, Service, ServiceKind, default_environment
from fleet.host.service.shell_line import RunCommand, find_runs
from fleet.model.config import Sources
from fleet.model.schedules import parse_cron

_PATH_OPTIONS = ("--config", "--node-config", "--env-file")
_SAMPLED_PASSES = 10


def hand_written_services(sources: Sources) -> list[Service]:
    return [service for job in cron.jobs(sources) if not job.is_ours for service in islice(_services(sources, job), 1)]


def _services(sources: Sources, job: cron.CronJob) -> Iterator[Service]:
    env = default_environment(ServiceKind.CRON) | job.env
    # Cron ends the command at a bare %, and gives it the rest as input.
    command = re.split(r"(?<!\\)%", job.command)[0].replace("\\%", "%")
    for run in find_runs(command, Path(env["HOME"]), env):
        argv = _with_absolute_paths(run)
        folder = Path(argv[argv.index("--config") + 1]).parent if "--config" in argv[:-1] else run.folder
        # A fleet is known by its folder, which holds its state.
        if "--dry-run" in argv or os.path.realpath(folder) != str(sources.fleet_file.parent):
            continue
        schedule = None
        with suppress(ValueError):
            schedule = parse_cron(job.schedule)
        yield Service(
            ServiceKind.CRON,
            argv,
            _best_guess(run, env) if run.has_unknown_env else run.env,
            _shortest_interval(schedule) if schedule and "--once" in argv else None,
            f"line {job.line_number} of the crontab",
            HandWritten(schedule, run.has_unknown_env, run.is_detached),
        )


def _with_absolute_paths(run: RunCommand) -> tuple[str, ...]:
    arguments = (str(run.folder / word) if before in _PATH_OPTIONS else word for before, word in pairwise(run.argv))
    return (run.argv[0], *arguments)


def _best_guess(run: RunCommand, from_cron: dict[str, str]) -> dict[str, str]:
    """The line's environment, assuming that a shell profile sets there what it has set in this shell."""
    return from_cron | dict(os.environ) | dict(run.env.items() - from_cron.items())


def _shortest_interval(schedule: str) -> float | None:
    from cronsim import CronSim

    passes = islice(CronSim(schedule, datetime(2000, 1, 1)), _SAMPLED_PASSES)  # noqa: DTZ001 (cron has no zones)
    return min(((later - earlier).total_seconds() for earlier, later in pairwise(passes)), default=None)
