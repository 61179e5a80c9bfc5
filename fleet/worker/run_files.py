"""Reading and writing a run's assignment and result, in the formats of this release and of earlier ones."""

import json
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from fleet.model import codec
from fleet.model.folders import RunFolder, hide_from_git
from fleet.model.runs import Assignment, Result, RunKind, Usage
from fleet.process.files import read_record, write_atomically, write_record

Number = TypeVar("Number", int, float)

_LONGEST_DETAIL = 20_000
_LATEST_TIME = 10**10
_LARGEST_AMOUNT = 10**12


def write_assignment(folder: RunFolder, work: Assignment) -> None:
    """Write the assignment with its checkout relative to the fleet's folder, so that the folder can be moved."""
    write_record(
        folder.assignment, replace(work, repo=replace(work.repo, checkout=folder.state.relative(work.repo.checkout)))
    )


def assign_work_dir(folder: RunFolder, work_dir: Path) -> None:
    """Record where the run's clone goes, and make that folder. One that holds anything else is left as it is."""
    work_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(work_dir.iterdir()):
        hide_from_git(work_dir)
    write_atomically(folder.work_dir_record, os.fsencode(folder.state.relative(work_dir)))


def read_assignment(folder: RunFolder) -> Assignment | None:
    """The assignment, with its checkout where that is now. None if the file is missing or damaged."""
    try:
        plain = json.loads(folder.assignment.read_bytes())
        work = codec.build(Assignment, _from_schema_1(plain) if plain.get("schema") == 1 else plain)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, KeyError, *codec.MALFORMED):
        return None
    return replace(work, repo=replace(work.repo, checkout=folder.state.locate(work.repo.checkout)))


def read_result(folder: RunFolder) -> Result | None:
    """The result, or None if the file is missing or damaged.

    Its numbers come from an agent program's output. One that no database or calendar could hold counts as unknown.
    """
    if (result := read_record(folder.result, Result)) is None:
        return None
    evidence = result.evidence and result.evidence.with_checks(
        lambda check: replace(check, seconds=_within(check.seconds, _LATEST_TIME) or 0.0)
    )
    return replace(
        result,
        detail=result.detail[:_LONGEST_DETAIL],
        ended_at=_within(result.ended_at, _LATEST_TIME) or folder.result.stat().st_mtime,
        exit_code=result.exit_code if abs(result.exit_code or 0) < 2**31 else None,
        resets_at=_within(result.resets_at, _LATEST_TIME),
        usage=plausible_usage(result.usage),
        evidence=evidence,
    )


def plausible_usage(usage: Usage) -> Usage:
    return Usage(
        cost_usd=_within(usage.cost_usd, _LARGEST_AMOUNT),
        input_tokens=_within(usage.input_tokens, _LARGEST_AMOUNT),
        output_tokens=_within(usage.output_tokens, _LARGEST_AMOUNT),
        quota=usage.quota and {window: used for window, used in usage.quota.items() if math.isfinite(used)},
        week_ends_at=_within(usage.week_ends_at, _LATEST_TIME),
        output_guess=_within(usage.output_guess, _LARGEST_AMOUNT) or 0,
    )


def _within(number: Number | None, most: float) -> Number | None:
    return number if number is not None and 0 <= number <= most else None


def _from_schema_1(plain: dict[str, Any]) -> dict[str, Any]:
    """Convert an assignment of 0.1.0. Its task gets the id that the database's migration gave it."""
    kind = RunKind.SUITE if plain["worker_id"] else RunKind.ROUTER if plain["is_router"] else RunKind.TASK
    if task := plain["task"]:
        task |= {"id": f"{task['repo']}#{task['number']}", "key": str(task["number"])}
        task |= {"source": task["tracker"], "hints": task["steering"]}
    checks_base_first = bool(task and task["hints"]["met_red_base"])
    return plain | {"kind": kind, "start": plain["saved_work"], "checks_base_first": checks_base_first}
