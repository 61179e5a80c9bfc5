"""Which of a project's detected commands go into its entry in the fleet file, and how they are shown."""

import shutil
from collections.abc import Iterator

from fleet.host.onboarding.toolchains import Detected
from fleet.model.settings import Repo


def missing_keys(repo: Repo, found: Detected | None) -> dict[str, object]:
    """The keys that the repo's entry should get. What the file already sets for the repo stays as it is."""
    keys: dict[str, object] = {}
    if found and found.setup and not repo.setup:
        keys["setup"] = found.setup
        if found.setup_inputs and not repo.setup_inputs:
            keys["setup_inputs"] = list(found.setup_inputs)
        if env := {name: value for name, value in found.env if name not in dict(repo.env)}:
            keys["env"] = env
    if found and found.verify and not repo.verify:
        keys["verify"] = found.verify
    return keys


def describe(repo: Repo, found: Detected | None, *, is_written: bool) -> Iterator[str]:
    """What was chosen for the repo, as it stood before, and what is left for a person to do."""
    keys = missing_keys(repo, found)
    if found and keys:
        how = "so its entry has" if is_written else "so you could add to its entry"
        yield f"{repo.name} uses {found.toolchain} ({found.evidence}), {how}:"
        for name, value in keys.items():
            words = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
            yield f"  {name}: {', '.join(words) if isinstance(words, list) else words}"
        if "verify" in keys and found.others:
            yield f"  It also seems to have tests for {' and '.join(found.others)}, which that does not run."
        if found.program and not shutil.which(found.program):
            yield f"  {found.program} is not on PATH. Install it before the first run."
    if not (repo.verify or "verify" in keys):
        what = "no tests" if found else "no lock file or manifest that init knows"
        yield f"{repo.name} has {what}, so its work would be published unchecked. Set `verify` in its entry."
