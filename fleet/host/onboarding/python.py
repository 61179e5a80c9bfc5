"""The commands for a Python project, which depend on where it lists the packages that its tests need."""

import re

from fleet.host.onboarding.project import Project

_NAMES = ("test", "tests", "testing", "dev")
"""The usual names for a group of such packages."""
_REQUIREMENTS = (
    "requirements.txt",
    *(form.format(name) for name in _NAMES for form in ("requirements-{}.txt", "requirements_{}.txt")),
    *(form.format(name) for name in _NAMES for form in ("{}-requirements.txt", "{}_requirements.txt")),
    *(f"requirements/{name}.txt" for name in ("base", *_NAMES, "local")),
    *("tests/requirements.txt", "test/requirements.txt"),
)
_TESTS = ("**/test_*.py", "**/*_test.py", "**/tests.py", "tests/*.py", "pytest.ini", "conftest.py")

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")


def uv_setup(project: Project) -> str:
    # Always with `dev`, which uv installs unless the project says otherwise.
    chosen = [f"--group {name}" for name in _groups(project)] + [f"--extra {name}" for name in _extras(project)]
    return " ".join(["uv sync --frozen", *chosen]) + _pytest_unless_locked(project, "uv.lock", "uv")


def poetry_setup(project: Project) -> str:
    groups = {*_groups(project), *_named_under(project, "tool", "poetry", "group")}
    extras = {*_extras(project), *_named_under(project, "tool", "poetry", "extras")}
    chosen = [f"--with {name}" for name in sorted(groups)] + [f"--extras {name}" for name in sorted(extras)]
    return " ".join(["poetry install -n", *chosen]) + _pytest_unless_locked(project, "poetry.lock", "poetry run")


def pipenv_setup(project: Project) -> str:
    install = "pipenv sync --dev" if project.has("Pipfile.lock") else "pipenv install --dev --skip-lock"
    return install if "pytest" in project.text("Pipfile") else f"{install} && pipenv run pip install pytest"


def pip_setup(project: Project) -> str:
    wanted = [f"-r {name}" for name in _REQUIREMENTS if project.has(name)]
    if project.has("setup.py") or project.value("pyproject.toml", "build-system") or _is_described(project):
        extras = _extras(project) or [name for name in _NAMES if _has_setuptools_extra(project, name)]
        wanted.insert(0, f"-e '.[{','.join(_best(extras))}]'" if extras else "-e .")
    steps = ["python3 -m venv .venv"]
    if groups := _best(_groups(project)):
        steps.append(".venv/bin/pip install 'pip>=25.1'")  # The first with --group.
        wanted += [f"--group {name}" for name in groups]
    return " && ".join([*steps, " ".join([".venv/bin/pip install", *wanted, "pytest"])])


def verify(prefix: str, project: Project) -> str | None:
    """The command that runs the tests, after the `prefix` that enters the project's environment."""
    if not project.has(*_TESTS):
        return None
    settings = (*MANIFESTS, *_REQUIREMENTS, "pytest.ini", "Pipfile")
    mentions_pytest = any("pytest" in project.text(name) for name in settings)
    if project.has("manage.py") and not mentions_pytest:
        return f"{prefix} python manage.py test"
    return f"{prefix} python -m pytest"


def _pytest_unless_locked(project: Project, lock_file: str, pip_prefix: str) -> str:
    return "" if 'name = "pytest"' in project.text(lock_file) else f" && {pip_prefix} pip install pytest"


def _is_described(project: Project) -> bool:
    return bool(project.value("pyproject.toml", "project"))


def _groups(project: Project) -> list[str]:
    return _named_under(project, "dependency-groups")


def _extras(project: Project) -> list[str]:
    return _named_under(project, "project", "optional-dependencies")


def _named_under(project: Project, *keys: str) -> list[str]:
    return [name for name in _NAMES if project.value("pyproject.toml", *keys, name) is not None]


def _has_setuptools_extra(project: Project, name: str) -> bool:
    """A guess, since setup.py is a program. Asking for an extra that does not exist is only a warning."""
    text = project.text("setup.cfg") + project.text("setup.py")
    return bool(re.search(rf"""(?s)extras_require.*(\n{name} *=|["']{name}["'] *:)""", text))


def _best(names: list[str]) -> list[str]:
    """Those that are for the tests alone, if any are. Without a lock file, each further package is a risk."""
    return [name for name in names if name != "dev"] or names
