"""Finding a `setup` that installs the project where other runs would use it."""

import re
from collections.abc import Iterable, Iterator

from fleet.host.doctor.findings import Finding, warn
from fleet.model.settings import Repo, WorkerKind, as_written

_INSTALLS_THE_PROJECT = re.compile(r"(?<![\w/])pip3? install\b[^;&|]* ['\"]?\.(?!\.|/?\w)|\bmvnw?\b[^;&|]* install\b")
_HAS_ITS_OWN_PLACE = re.compile(r"venv|virtualenv|activate|\b(uv|poetry|pipenv) |--target|--prefix|maven\.repo\.local")


def check_shared_installs(repos: Iterable[Repo]) -> Iterator[Finding]:
    """Warn of each `setup` that installs outside the clone. That is safe only with one run at a time and no cache."""
    for repo in repos:
        is_at_risk = (repo.is_parallel or repo.setup_inputs) and not repo.sandbox
        if not (repo.enabled and repo.worker is WorkerKind.BUILTIN and repo.setup and is_at_risk):
            continue
        command = as_written(repo.setup)
        if _INSTALLS_THE_PROJECT.search(command) and not _HAS_ITS_OWN_PLACE.search(command):
            detail = "it seems to install the project outside the clone, so a check may test another run's code."
            remedy = "Install into the clone, as with `python -m venv .venv`, or set `sandbox: true`."
            yield warn("setup", detail, remedy, repo=repo.name)
