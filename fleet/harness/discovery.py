"""Finds the installed harnesses and skills, and reads the user's files for the adapters."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet.harness.adapter import Skill, adapter_for
from fleet.model.settings import AGENT_HARNESSES, HarnessKind, Profile

SUITE_SKILL = "autospec-run"


def installed_harnesses(env: Mapping[str, str]) -> tuple[HarnessKind, ...]:
    """The harnesses that are on PATH. Those that have the suite's skill come first."""
    found = [harness for harness in AGENT_HARNESSES if shutil.which(harness, path=env.get("PATH"))]
    return tuple(found if len(found) < 2 else sorted(found, key=lambda harness: not find_suite_skill(harness, env)))


def find_suite_skill(harness: HarnessKind, env: Mapping[str, str]) -> Skill | None:
    return next(filter(_is_usable, adapter_for(harness).skill_locations(SUITE_SKILL, env)), None)


def find_command(harness: HarnessKind, name: str, env: Mapping[str, str]) -> Skill:
    """A route's slash command. If the user's files lack it, the harness or the repo may still have it."""
    places = [skill.path for skill in adapter_for(harness).skill_locations(name, env) if not skill.is_agent]
    return Skill(name, next(filter(os.path.isfile, places), places[0]), is_suite_skill=False)


def missing_requirement(profile: Profile, env: Mapping[str, str], *, needs_skill: bool) -> str | None:
    """Why a run could not work, with the remedy, or None. We look first, as a harness that lacks a skill exits 0."""
    program = profile.command[0] if profile.command else profile.harness
    is_in_the_repo = "/" in program and not program.startswith("/")
    if not is_in_the_repo and not shutil.which(program, path=env.get("PATH")):
        return (
            f"{program} was not found. Install it, put it on the fleet's PATH, or correct the profile {profile.name}."
        )
    if needs_skill and not profile.command and not find_suite_skill(profile.harness, env):
        place = adapter_for(profile.harness).skill_locations(SUITE_SKILL, env)[0].path
        return (
            f"{profile.harness} has no /{SUITE_SKILL} skill, at {place} or elsewhere. "
            "Install the autospec suite, or set `worker: builtin`."
        )
    return None


def read_text(path: Path) -> str:
    """The text of one of the user's files, or "" if it cannot be read."""
    try:
        return path.read_text(errors="replace") if path.is_file() else ""
    except OSError:
        return ""


def total_size(paths: Iterable[Path]) -> int:
    """The bytes in those of the files that exist."""
    return sum(path.stat().st_size for path in paths if os.path.isfile(path))  # noqa: PTH113 - Path's can raise.


def _is_usable(skill: Skill) -> bool:
    try:
        header = skill.path.read_text(errors="replace").partition("\n---")[0]
    except OSError:
        return False
    # OpenCode would quietly run its default agent in place of a subagent.
    return not (skill.is_agent and re.search(r"(?m)^mode:\s*[\"']?subagent", header))
