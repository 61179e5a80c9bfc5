"""How a project is set up and tested, judged by its lock files and manifests. To add a toolchain, add a row.

A project's files only choose among the words here. None of their text gets into a command.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fleet.host.onboarding import python
from fleet.host.onboarding.project import Project
from fleet.model.frozen import frozen

Recipe = str | Callable[[Project], str | None] | None
"""A command, or a function that gives the one for a project. None means that there is no such command."""


@frozen
class Toolchain:
    name: str
    sources: tuple[str, ...]
    """The endings of its source files. Rows with the same are alternatives, of which the first that fits is taken."""
    signs: tuple[str, ...]
    """A project uses it if its top folder has any of these files."""
    setup: Recipe
    verify: Recipe
    inputs: tuple[str, ...] = ()
    lock_files: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    fits: Callable[[Project], bool] = lambda _: False
    """Another way to tell that a project uses it."""


@frozen
class Detected:
    toolchain: str
    evidence: str
    """The file that showed which toolchain it is."""
    program: str | None
    """What the commands need on PATH."""
    setup: str | None
    verify: str | None
    setup_inputs: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    lock_file: str | None
    others: tuple[str, ...]
    """The project's other toolchains that have tests, which `verify` does not run."""
    is_pair: bool
    """Whether `verify` enters an environment that `setup` makes, so that neither is of use with another command."""
    unparsed: tuple[str, ...]


def _test_script(manager: str, project: Project) -> str | None:
    script = str(project.value("package.json", "scripts", "test") or "")
    if re.fullmatch(r"\s*(echo [^&;|]*(&&|;|$))?\s*(exit \d|true)?\s*", script[:500]):
        return None
    command = f"{manager} test"
    # These wait for changes, for ever, unless they are told not to.
    if re.search("react-scripts|react-app-rewired|craco", script):
        return f"CI=true {command}"
    if watches := re.search(r"\bng test\b(?!.*watch)|--watch(All)?(?!\S)", script.rpartition("&&")[2]):
        return f"{command}{' --' * (manager == 'npm')} --watch{watches[1] or ''}=false"
    return command


def _is_declared(manager: str, project: Project) -> bool:
    return str(project.value("package.json", "packageManager")).startswith(f"{manager}@")


def _yarn_setup(project: Project) -> str:
    if not project.has("yarn.lock"):
        return "yarn install"
    is_modern = "__metadata:" in project.text("yarn.lock")
    return f"yarn install {'--immutable' if is_modern else '--frozen-lockfile'}"


def _wrapped(wrapper: str, program: str, arguments: str, project: Project) -> str:
    return f"{f'./{wrapper}' if project.can_run(wrapper) else program} {arguments}"


def _target(program: str, files: tuple[str, ...], project: Project) -> str | None:
    rules = "\n".join(map(project.text, files))
    targets = {name for line in re.findall(r"(?m)^([\w. -]+)::?(?![:=])", rules) for name in line.split()}
    return next((f"{program} {name}" for name in ("test", "tests", "check") if name in targets), None)


_JS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte")
_PYTHON = (".py",)
_JVM = (".java", ".kt", ".groovy", ".scala")
_C = (".c", ".cc", ".cpp")
_NPM_LOCKS = ("package-lock.json", "npm-shrinkwrap.json")
_BUN_LOCKS = ("bun.lock", "bun.lockb")
_NODE_INPUTS = ("package.json", ".npmrc")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_JUSTFILES = ("justfile", "Justfile")
_GRADLE_FILES = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")

TOOLCHAINS = (
    Toolchain(
        "pnpm",
        _JS,
        signs=("pnpm-lock.yaml", "pnpm-workspace.yaml"),
        fits=partial(_is_declared, "pnpm"),
        setup=lambda project: "pnpm install" + " --frozen-lockfile" * project.has("pnpm-lock.yaml"),
        verify=partial(_test_script, "pnpm"),
        inputs=(*_NODE_INPUTS, "pnpm-lock.yaml", "pnpm-workspace.yaml"),
        lock_files=("pnpm-lock.yaml",),
    ),
    Toolchain(
        "yarn",
        _JS,
        signs=("yarn.lock",),
        fits=partial(_is_declared, "yarn"),
        setup=_yarn_setup,
        verify=partial(_test_script, "yarn"),
        inputs=(*_NODE_INPUTS, "yarn.lock", ".yarnrc", ".yarnrc.yml"),
        lock_files=("yarn.lock",),
    ),
    Toolchain(
        "Bun",
        _JS,
        signs=_BUN_LOCKS,
        setup="bun install --frozen-lockfile",
        verify=partial(_test_script, "bun run"),
        inputs=(*_NODE_INPUTS, *_BUN_LOCKS, "bunfig.toml"),
        lock_files=_BUN_LOCKS,
    ),
    Toolchain(
        "npm",
        _JS,
        signs=(*_NPM_LOCKS, "package.json"),
        setup=lambda project: "npm ci" if project.has(*_NPM_LOCKS) else "npm install --no-package-lock",
        verify=partial(_test_script, "npm"),
        inputs=(*_NODE_INPUTS, *_NPM_LOCKS),
        lock_files=_NPM_LOCKS,
    ),
    Toolchain(
        "uv",
        _PYTHON,
        signs=("uv.lock",),
        setup=python.uv_setup,
        verify=partial(python.verify, "uv run --no-sync"),
        inputs=(*python.MANIFESTS, "uv.lock", "uv.toml", ".python-version"),
        lock_files=("uv.lock",),
    ),
    Toolchain(
        "poetry",
        _PYTHON,
        signs=("poetry.lock",),
        fits=lambda project: project.value("pyproject.toml", "tool", "poetry") is not None,
        setup=python.poetry_setup,
        verify=partial(python.verify, "poetry run"),
        inputs=("pyproject.toml", "poetry.lock", "poetry.toml"),
        lock_files=("poetry.lock",),
        env=(("POETRY_VIRTUALENVS_IN_PROJECT", "true"),),  # Or clones would share an environment outside them.
    ),
    Toolchain(
        "Pipenv",
        _PYTHON,
        signs=("Pipfile.lock", "Pipfile"),
        setup=python.pipenv_setup,
        verify=partial(python.verify, "pipenv run"),
        inputs=(*python.MANIFESTS, "Pipfile", "Pipfile.lock"),
        lock_files=("Pipfile.lock",),
        env=(("PIPENV_VENV_IN_PROJECT", "1"),),
    ),
    Toolchain(
        "pip",
        _PYTHON,
        signs=(
            *python.MANIFESTS,
            "requirements*.txt",
            "requirements/*.txt",
            "pytest.ini",
            "test_*.py",
            "tests/test_*.py",
        ),
        setup=python.pip_setup,
        verify=partial(python.verify, ". .venv/bin/activate &&"),
        inputs=(*python.MANIFESTS, "*requirements*.txt", "requirements/", ".python-version"),
    ),
    Toolchain(
        "cargo",
        (".rs",),
        signs=("Cargo.toml",),
        setup="cargo fetch",
        verify="cargo test --workspace",
        inputs=("Cargo.toml", "Cargo.lock", ".cargo/", "rust-toolchain*"),
        lock_files=("Cargo.lock",),
    ),
    Toolchain(
        "Go",
        (".go",),
        signs=("go.mod",),
        setup="go mod download",
        verify="go test ./...",
        inputs=("go.mod", "go.sum", "go.work"),
        lock_files=("go.sum",),
    ),
    Toolchain(
        "Maven",
        _JVM,
        signs=("pom.xml",),
        # It fails where a module needs another that is not built yet. Whatever is missing, `verify` downloads.
        setup=partial(_wrapped, "mvnw", "mvn", "-B --fail-never dependency:go-offline"),
        verify=partial(_wrapped, "mvnw", "mvn", "-B test"),
        inputs=("pom.xml", ".mvn/"),
    ),
    Toolchain(
        "Gradle",
        _JVM,
        signs=_GRADLE_FILES,
        setup=partial(_wrapped, "gradlew", "gradle", "--no-daemon dependencies"),
        verify=partial(_wrapped, "gradlew", "gradle", "--no-daemon test"),
        inputs=("*.gradle", "*.gradle.kts", "gradle.properties", "gradle.lockfile", "gradle/"),
        lock_files=("gradle.lockfile",),
    ),
    Toolchain(
        "Bundler",
        (".rb",),
        signs=("Gemfile",),
        setup="bundle install",
        verify=lambda project: "bundle exec rspec" if project.has(".rspec", "spec/*_spec.rb") else None,
        inputs=("Gemfile", "Gemfile.lock", "*.gemspec"),
        lock_files=("Gemfile.lock",),
        env=(("BUNDLE_PATH", "vendor/bundle"),),
    ),
    Toolchain(
        "Mix",
        (".ex", ".exs"),
        signs=("mix.exs",),
        setup="mix deps.get",
        verify="mix test",
        inputs=("mix.exs", "mix.lock"),
        lock_files=("mix.lock",),
    ),
    Toolchain("make", _C, signs=_MAKEFILES, setup=None, verify=partial(_target, "make", _MAKEFILES)),
    Toolchain("just", (), signs=_JUSTFILES, setup=None, verify=partial(_target, "just", _JUSTFILES)),
)


def detect(checkout: Path) -> Detected | None:
    """How to set up and test the project, or None if nothing is recognised.

    Of several toolchains, the one with the most source files among those that have tests is chosen.
    """
    project = Project(checkout)
    used: dict[tuple[str, ...], Toolchain] = {}
    for toolchain in TOOLCHAINS:
        if project.has(*toolchain.signs) or toolchain.fits(project):
            used.setdefault(toolchain.sources, toolchain)
    if not (ranked := sorted(used.values(), key=lambda toolchain: -project.count(toolchain.sources))):
        return None
    chosen, *others = [toolchain for toolchain in ranked if _command(toolchain.verify, project)] or ranked[:1]
    installer = chosen if chosen.setup else ranked[0]  # A Makefile's tests need what the language's manifest lists.
    setup, verify = _command(installer.setup, project), _command(chosen.verify, project)
    program = (setup or verify or "").partition(" ")[0]
    if project.has(".gitmodules"):
        setup = " && ".join(filter(None, ("git submodule update --init --recursive", setup)))
    return Detected(
        toolchain=chosen.name,
        evidence=project.first(*chosen.signs, *chosen.inputs) or "",
        program=program if program.isalnum() else None,
        setup=setup,
        verify=verify,
        setup_inputs=installer.inputs if project.has(*installer.inputs) else (),
        env=installer.env,
        lock_file=project.first(*installer.lock_files),
        others=tuple(toolchain.name for toolchain in others if toolchain.setup),
        is_pair=chosen.sources == _PYTHON,
        unparsed=tuple(sorted(project.unparsed)),
    )


def _command(recipe: Recipe, project: Project) -> str | None:
    return recipe(project) if callable(recipe) else recipe
