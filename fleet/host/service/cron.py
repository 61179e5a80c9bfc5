"""Runs the fleet from one line in the user's crontab. Every other byte there stays as it is."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from fleet.host.service.definition import Service, ServiceKind, failure, run_program, service_name
from fleet.model.config import Sources
from fleet.model.errors import FleetError
from fleet.model.frozen import frozen

LONGEST_COMMAND = 990
"""The longest command that we write, in bytes. Vixie's cron and its heirs refuse or cut one at about 1,000."""

_VARIABLE = re.compile(r"""\s*([A-Za-z_]\w*)\s*=\s*(["']?)(.*?)\2\s*""")
_JOB = re.compile(r"\s*(@\w+|(?:\S+\s+){4}\S+)\s+(.*)")


@frozen
class CronJob:
    line_number: int
    schedule: str
    command: str
    env: dict[str, str]
    """The variables that the lines above it set."""
    is_ours: bool


def place(sources: Sources) -> str:
    return f"the crontab line marked {service_name(sources)}"


def render(sources: Sources, service: Service) -> str:
    minutes = int((service.interval or 60) // 60)
    return f"{ {1: '*', 60: '0'}.get(minutes, f'*/{minutes}') } * * * * {command(sources, service)}\n"


def command(sources: Sources, service: Service) -> str:
    # The variables go in the command, because a line of their own would also reach the user's later jobs.
    words = [*(f"{name}={_quote(value)}" for name, value in service.env.items()), *map(_quote, service.argv)]
    return " ".join(words) + _comment_tag(sources)


def read(sources: Sources) -> Service | None:
    for job in jobs(sources):
        if job.is_ours:
            env = dict(job.env)
            words = shlex.split(job.command.rstrip().removesuffix(_comment_tag(sources)).replace("\\%", "%"))
            while words and re.match(r"\w+=", words[0]):
                name, _, env[name] = words.pop(0).partition("=")
            return Service(ServiceKind.CRON, tuple(words), env, _interval(job.schedule), place(sources))
    return None


def jobs(sources: Sources) -> Iterator[CronJob]:
    """Yield every job in the crontab. Raises FleetError only if that is unreadable and we have put a line in it."""
    try:
        lines = _lines()
    except FleetError:
        if _marker_file(sources).exists():
            raise
        return
    env: dict[str, str] = {}
    for number, line in enumerate(lines, start=1):
        if variable := _VARIABLE.fullmatch(line):
            env = env | {variable[1]: variable[3]}
        elif not line.lstrip().startswith("#") and (job := _JOB.fullmatch(line)):
            yield CronJob(number, job[1], job[2], env, _is_ours(sources, line))


def install(sources: Sources, service: Service) -> None:
    before, ours = _lines(), render(sources, service).rstrip("\n")
    # In its old place, since the variables above a line apply to it.
    position = next((index for index, line in enumerate(before) if _is_ours(sources, line)), len(before))
    after = [line for line in before if not _is_ours(sources, line)]
    after.insert(position, ours)
    _marker_file(sources).parent.mkdir(exist_ok=True)
    _marker_file(sources).touch()
    if after != before:
        _write(after)


def uninstall(sources: Sources) -> bool:
    before = _lines()
    after = [line for line in before if not _is_ours(sources, line)]
    if after != before:
        _write(after)
    _marker_file(sources).unlink(missing_ok=True)
    return after != before


def _marker_file(sources: Sources) -> Path:
    """The file that records that our line is installed.

    Without it, a `crontab` that is absent or forbidden is no fault. It is not in the state folder, which may be removed
    while the line stays.
    """
    return Path.home() / ".autospec" / f"{service_name(sources)}.cron"


def _quote(word: str) -> str:
    # Cron ends the command at a bare %, even inside quotes. Crons disagree on a backslash before another
    # or before a %, so each is followed by an empty pair of quotes.
    return shlex.quote(word).replace("\\", "\\''").replace("%", "\\%")


def _comment_tag(sources: Sources) -> str:
    return f" # {service_name(sources)}"


def _is_ours(sources: Sources, line: str) -> bool:
    return line.rstrip().endswith(_comment_tag(sources)) and not line.lstrip().startswith("#")


def _interval(schedule: str) -> float | None:
    match = re.fullmatch(r"(0)?(?:\*(?:/(\d+))?)?(?:\s+\*){4}", schedule)
    return match and 60.0 * (60 if match[1] else int(match[2] or 1))


def _lines() -> list[str]:
    done = run_program("crontab", "-l")
    # Any other failure must not pass for an empty crontab, or we would replace the user's with our one line.
    if done.returncode and not re.search(rb"no crontab for|can't open .*No such file", done.stderr):
        raise failure(done, "The crontab was not changed. Check that this user may use cron.")
    return os.fsdecode(done.stdout).removesuffix("\n").split("\n") if done.stdout else []


def _write(lines: list[str]) -> None:
    done = run_program("crontab", "-", stdin=os.fsencode("".join(f"{line}\n" for line in lines)))
    if done.returncode:
        raise failure(done, "The crontab was not changed. `autospec-fleet service print --cron` shows the line.")
