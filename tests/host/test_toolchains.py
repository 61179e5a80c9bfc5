"""What is detected from a project's files, and that it is never the project's own text."""

import json

import pytest

from fleet.host.onboarding.toolchains import detect

JEST = {"package.json": '{"scripts": {"test": "jest"}}', "index.js": ""}
PYTEST = {"tests/test_it.py": ""}
LOCKED = 'name = "pytest"\n'
VENV = "python3 -m venv .venv && .venv/bin/pip install"
IN_VENV = ". .venv/bin/activate && python"


def detected(fleet, files):
    folder = fleet.root / "project"
    fleet.git(fleet.root, "init", "-q", folder)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (folder / name).chmod(0o755 if content == "#!" else 0o644)
    fleet.git(folder, "add", "-A")
    return detect(folder)


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        (JEST | {"package-lock.json": ""}, "npm ci", "npm test"),
        (JEST, "npm install --no-package-lock", "npm test"),
        (JEST | {"pnpm-lock.yaml": "", "package-lock.json": ""}, "pnpm install --frozen-lockfile", "pnpm test"),
        (JEST | {"yarn.lock": "# yarn lockfile v1"}, "yarn install --frozen-lockfile", "yarn test"),
        (JEST | {"yarn.lock": "__metadata:\n  version: 8"}, "yarn install --immutable", "yarn test"),
        (
            {"package.json": '\ufeff{"scripts": {"test": "react-scripts test"}}\r\n', "package-lock.json": ""},
            "npm ci",
            "CI=true npm test",
        ),
        (
            PYTEST | {"uv.lock": LOCKED, "pyproject.toml": "[dependency-groups]\ntests = []\ndocs = []"},
            "uv sync --frozen --group tests",
            "uv run --no-sync python -m pytest",
        ),
        (PYTEST | {"uv.lock": ""}, "uv sync --frozen && uv pip install pytest", "uv run --no-sync python -m pytest"),
        (
            PYTEST | {"poetry.lock": LOCKED, "pyproject.toml": "[tool.poetry.group.test]\noptional = true"},
            "poetry install -n --with test",
            "poetry run python -m pytest",
        ),
        (
            PYTEST | {"pyproject.toml": "[project]\nname = 'a'\noptional-dependencies = {test = [], dev = []}"},
            f"{VENV} -e '.[test]' pytest",
            f"{IN_VENV} -m pytest",
        ),
        (
            PYTEST | {"pyproject.toml": "[project]\nname = 'a'\n[dependency-groups]\ndev = []"},
            f"{VENV} 'pip>=25.1' && .venv/bin/pip install -e . --group dev pytest",
            f"{IN_VENV} -m pytest",
        ),
        (
            PYTEST | {"setup.py": "setup(extras_require={'testing': ['mock']})"},
            f"{VENV} -e '.[testing]' pytest",
            f"{IN_VENV} -m pytest",
        ),
        (
            PYTEST | {"requirements.txt": "", "requirements-dev.txt": "", "pyproject.toml": "[tool.ruff]"},
            f"{VENV} -r requirements.txt -r requirements-dev.txt pytest",
            f"{IN_VENV} -m pytest",
        ),
        (
            {"requirements.txt": "django", "manage.py": "", "shop/tests.py": ""},
            f"{VENV} -r requirements.txt pytest",
            f"{IN_VENV} manage.py test",
        ),
        (
            {"requirements/base.txt": "", "requirements/local.txt": "pytest", "manage.py": "", "shop/tests.py": ""},
            f"{VENV} -r requirements/base.txt -r requirements/local.txt pytest",
            f"{IN_VENV} -m pytest",
        ),
        (PYTEST | {"Pipfile": "pytest", "Pipfile.lock": ""}, "pipenv sync --dev", "pipenv run python -m pytest"),
        (JEST | {"bun.lock": ""}, "bun install --frozen-lockfile", "bun run test"),
        (
            {"package.json": '{"packageManager": "pnpm@9.1.0", "scripts": {"test": "jest --watchAll"}}'},
            "pnpm install",
            "pnpm test --watchAll=false",
        ),
        (
            {"package.json": '{"scripts": {"test": "ng test"}}', "package-lock.json": ""},
            "npm ci",
            "npm test -- --watch=false",
        ),
        (
            JEST | {"pyproject.toml": "", "test_data/a.py": "", "test_data/b.py": ""},
            "npm install --no-package-lock",
            "npm test",
        ),
        ({"Cargo.toml": ""}, "cargo fetch", "cargo test --workspace"),
        ({"go.mod": "", "a.go": "", "Makefile": "test:"}, "go mod download", "go test ./..."),
        ({"pom.xml": "", "mvnw": "not executable"}, "mvn -B --fail-never dependency:go-offline", "mvn -B test"),
        ({"build.gradle.kts": "", "gradlew": "#!"}, "./gradlew --no-daemon dependencies", "./gradlew --no-daemon test"),
        ({"Makefile": "test := 1\n.PHONY: test\nall check: a.o\r\n"}, None, "make check"),
        ({"Makefile": "test:", "package.json": "{}", "a.js": ""}, "npm install --no-package-lock", "make test"),
        ({"Makefile": "test:", ".gitmodules": ""}, "git submodule update --init --recursive", "make test"),
    ],
)
def test_the_commands_follow_from_lock_files_and_manifests(fleet, files, setup, verify):
    found = detected(fleet, files)
    assert (found.setup, found.verify) == (setup, verify)


@pytest.mark.parametrize(
    "script", ['echo "Error: no test specified" && exit 1', "echo no tests yet", "exit 0", "true", " ", None]
)
def test_a_script_that_tests_nothing_is_no_verify(fleet, script):
    assert detected(fleet, {"package.json": json.dumps({"scripts": {"test": script}})}).verify is None


@pytest.mark.parametrize("content", ["{", "[]", '{"scripts": 3}', b"\xff\xfe\x00", "[" * 100_000])
def test_a_broken_manifest_counts_as_an_empty_one(fleet, content):
    found = detected(fleet, {"package.json": content, "pyproject.toml": content, "a.js": ""})
    assert (found.toolchain, found.verify) == ("npm", None)
    assert "pyproject.toml" in found.unparsed


def test_of_several_languages_the_largest_with_tests_is_taken_and_the_others_are_named(fleet):
    rust = {"Cargo.toml": "", "a.rs": "", "b.rs": ""}
    untested = {"pyproject.toml": "", "a.py": "", "b.py": "", "c.py": ""}
    found = detected(fleet, JEST | rust | untested)
    assert (found.toolchain, found.others) == ("cargo", ("npm",))


def test_a_manifest_below_the_top_folder_is_not_the_projects(fleet):
    assert detected(fleet, {"examples/package.json": JEST["package.json"], "README": ""}) is None
