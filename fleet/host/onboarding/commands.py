"""Which of a project's detected commands go into its entry in the fleet file, and how they are shown."""

import shutil
from collections.abc import Iterator
from dataclasses import replace

from fleet.config.guesses import mark_of
from fleet.host.onboarding.toolchains import Detected
from fleet.model.settings import Repo


def keys_to_write(repo: Repo, found: Detected | None) -> dict[str, object]:
    """The keys that a new repo's entry gets. What the file already sets for the repo stays as it is."""
    if not found or (found.is_pair and (repo.setup or repo.verify)):
        return {}
    keys = _missing_keys(repo, found)
    marks = [mark_of(str(keys[name])) for name in ("setup", "verify") if name in keys]
    return {**keys, "guessed": marks} if marks else {}


def describe(repo: Repo, found: Detected | None, *, is_written: bool) -> Iterator[str]:
    """What was chosen for the repo, as it stood before, and what is left for a person to do."""
    keys = _missing_keys(repo, found) if found else {}
    if found and keys:
        if found.is_pair and not is_written:
            keys = _missing_keys(replace(repo, setup=None, verify=None), found)
        how = "so its entry has" if is_written else "so you could give its entry"
        yield f"{repo.name} uses {found.toolchain} ({found.evidence}), {how}:"
        for name, value in keys.items():
            words = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
            yield f"  {name}: {', '.join(words) if isinstance(words, list) else words}"
        if "verify" in keys and found.others:
            yield f"  It also seems to have tests for {' and '.join(found.others)}, which that does not run."
        if found.program and not shutil.which(found.program):
            yield f"  {found.program} is not on PATH. Install it before the first run."
    if found and found.unparsed:
        yield f"{repo.name}: {' and '.join(found.unparsed)} could not be parsed, and was read as if it were empty."
    if not (repo.verify or (is_written and "verify" in keys)):
        nothing = "no tests" if found else "no lock file or manifest that init knows"
        lacks = "no `verify`" if "verify" in keys else nothing
        yield f"{repo.name} has {lacks}, so its work would be published unchecked. Set `verify` in its entry."


def _missing_keys(repo: Repo, found: Detected) -> dict[str, object]:
    keys: dict[str, object] = {}
    if found.setup and not repo.setup:
        keys["setup"] = found.setup
        if found.setup_inputs and not repo.setup_inputs:
            keys["setup_inputs"] = list(found.setup_inputs)
        if env := {name: value for name, value in found.env if name not in dict(repo.env)}:
            keys["env"] = env
    if found.verify and not repo.verify:
        keys["verify"] = found.verify
    return keys
