import re
from pathlib import Path

import pytest

from fleet.config.load import load
from fleet.config.profiles import OLLAMA
from fleet.model.config import Sources
from fleet.model.errors import ConfigError

ONE_REPO = "repos: [https://example.org/org/api.git]\n"
TOKEN = "ghp_" + "a1B2" * 9

CLEAN = """\
# Caf\N{LATIN SMALL LETTER E WITH ACUTE}
version: 1
parallel_repos: 2
run_timeout: 90s
worker: builtin
repos:
  - url: https://github.com/org/api
    enabled: true
    verify: [at, "22:00", "no", "1.10"]
  - url: https://github.com/org/web
    enabled: false
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(fleet, node=None, profiles=None):
        paths = [tmp_path / name for name in ("fleet.yml", "node.yml", "profiles.yml")]
        for path, content in zip(paths, (fleet, node, profiles), strict=True):
            if content is not None:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(Sources(*paths))

    return read


@pytest.fixture
def problems(read):
    def problems(*files, **named):
        with pytest.raises(ConfigError) as caught:
            read(*files, **named)
        return caught.value.problems

    return problems


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"---\n{CLEAN}...\n",
        CLEAN.replace("true", "Yes").replace("false", "off"),
        CLEAN.replace(": 2", ': "2"').replace(": 1", ": '1'").replace("90s", "90"),
        CLEAN.replace('"', ""),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("org/api", "org/api/").replace("org/web", "org/web/issues"),
        CLEAN.replace("https://github.com", "HTTPS://GitHub.com").replace("builtin", "Builtin"),
        CLEAN + "    verify:\n",
    ],
    ids=range(16),
)
def test_files_as_people_save_them_give_the_same_config(read, saved):
    assert read(saved) == read(CLEAN)
    assert read(CLEAN).repos["org/api"].verify == ("at", "22:00", "no", "1.10")


def test_a_repos_variables_add_to_the_fleets_and_its_other_settings_replace_them(read):
    top = "env: {A: 1, B: no, TOKENIZERS_PARALLELISM: }\npass_env: [C]\nprotected_paths: [ci/]\n"
    entry = "repos: [{url: https://example.org/org/api, env: {A: 2}, pass_env: [D], protected_paths: []}]\n"
    repo = read(top + entry).repos["org/api"]
    assert dict(repo.env) == {"A": "2", "B": "no", "TOKENIZERS_PARALLELISM": ""}
    assert (repo.pass_env, repo.protected_paths) == (("C", "D"), ())


@pytest.mark.parametrize(
    ("setting", "says"),
    [
        ("env: {DB_PASSWORD: hunter2}", "DB_PASSWORD is named like a secret"),
        ("env: [A=hunter2]", "is not a mapping"),
        ("env: {A=hunter2: }", "not the name of a variable"),
        ("env: {PATH: '/opt/bin:$PATH'}", "values are not expanded"),
        ("env: {FLEET_RUN_ID: other}", "the fleet's own variables"),
        ("branch_prefix: my bots/", "cannot start the name of a branch"),
        ("branch_prefix: a.lock/", "cannot start the name of a branch"),
        ("protected_paths: ['[z-a]']", "is not a glob"),
    ],
)
def test_wrong_rule_for_a_repos_runs_is_explained_without_repeating_a_secret(problems, setting, says):
    (problem,) = problems(f"{ONE_REPO}{setting}\n")
    assert (says in problem, "hunter2" in problem) == (True, False)


def test_every_error_in_every_file_is_reported_at_once_with_its_place(problems):
    fleet = """\
paralel_repos: 2
run_timeout: soon
worker: builtin
worker: built-in
repos:
  - url: https://example.org/org/api.git
    profile: sonet
  - url: git@example.org:ORG/API
    enabled: maybe
  - profile: sonnet
model_profiles:
  sonnet: {harness: command}
"""
    found = problems(fleet, "max_parallel_repos: 0\n", "local:\n  max_parallel: many\n")
    expected = [
        'fleet.yml:1: paralel_repos: unknown key. Did you mean "parallel_repos"?',
        'fleet.yml:2: run_timeout: "soon" is not a duration. Write it like 90s',
        "fleet.yml:4: worker: is set twice, first on line 3. Keep one.",
        'fleet.yml:4: worker: "built-in" is not one of the choices. Did you mean "builtin"?',
        'fleet.yml:7: repos[0].profile: unknown profile "sonet". Did you mean "sonnet"? Known: local, sonnet.',
        "fleet.yml:8: repos[1].url: ORG/API is already listed",
        'fleet.yml:9: repos[1].enabled: "maybe" is neither true nor false.',
        "fleet.yml:10: repos[2].url: is missing.",
        "fleet.yml:12: model_profiles.sonnet: has the command harness but no command.",
        'node.yml:1: max_parallel_repos: "0" is not a whole number of at least 1.',
        'profiles.yml:2: local.max_parallel: "many" is not a whole number',
    ]
    assert [problem[: len(start)] for problem, start in zip(found, expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "1: is empty"),
        (f"```yaml\n{ONE_REPO}```\n", "1: is a Markdown fence"),
        ("- a\n", "1: is not a mapping"),
        ("version: 1\n", "repos: lists no repo"),
        (ONE_REPO + "version: 2\n", "upgrade"),
        ("repos:\n\t- a/b\n", "2: is indented with a tab"),
        (ONE_REPO + "verify: echo a: b\n", "2: is not valid YAML"),
        (ONE_REPO + "verify: ! grep TODO x\n", "2: verify: starts with a YAML tag"),
        (ONE_REPO + "verify: !!python/name:os.system\n", "YAML tag"),
        (ONE_REPO + "---\nworker: builtin\n", "3: starts a second document"),
        (ONE_REPO + "branch: --force\n", "not a name that git allows"),
        (ONE_REPO + "x: &x [*x]\n", "names no earlier anchor"),
        (b"\x89PNG\x00\x01", "not a text file"),
        pytest.param(ONE_REPO + "#" * 2_000_000, "limit of 2 MB", id="size"),
        pytest.param("a: " + "[" * 500_000, "deeper than the limit of 20", id="nesting"),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "once aliases are expanded",
            id="aliases",
        ),
        pytest.param("repos:\n" + "".join(f"- /o/r{n}\n" for n in range(10_001)), "limit of 10,000", id="repos"),
    ],
)
def test_refused_file(problems, text, says):
    (problem,) = problems(text)
    assert says in problem


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("sync: {config_repo: 'https://me:hunter2@example.org/org/control'}", "hunter2"),
        ("sync: {config_repo: 'https://me:hun@ter2@example.org/org/control'}", "ter2"),
        (f"sync: {{config_repo: 'https://{'c0ffee12' * 5}@example.org/org/control'}}", "c0ffee12"),
        ("sync: {config_repo: 'https://example.org/org/control?private_token=hunter2'}", "hunter2"),
        (f"verify: GH_TOKEN={TOKEN} make", TOKEN),
        ("verify: DEPLOY_TOKEN=hunter2hunter2hunter2 make", "hunter2"),
        (f"# {TOKEN}", TOKEN),
        (f"parallel_repos: {TOKEN}", TOKEN),
        (f"broken: [{TOKEN}", TOKEN),
        ("api_key: hunter2", "hunter2"),
        ("model_profiles: {p: {pass_env: [KEY=hunter2]}}", "hunter2"),
    ],
)
def test_credential_is_refused_without_being_repeated(problems, line, secret):
    (problem,) = problems(f"{ONE_REPO}{line}\n")
    assert problem.startswith("fleet.yml:2: ")
    assert re.search("credential|name alone", problem)
    assert secret not in problem


def test_parallel_tasks_is_refused_where_it_could_reach_only_autospec_run_repos(read, problems):
    suite, builtin = "url: https://example.org/org/api", "url: https://example.org/org/web, worker: builtin"
    (at_top,) = problems(f"version: 1\nparallel_tasks: 2\nrepos: [{{{suite}}}]")
    (in_entry,) = problems(f"version: 1\nrepos: [{{{builtin}}}, {{{suite}, parallel_tasks: 2}}]")
    assert "fleet.yml:2: parallel_tasks: needs `worker: builtin`" in at_top
    assert "repos[1].parallel_tasks: needs `worker: builtin`" in in_entry
    mixed = read(f"version: 1\nparallel_tasks: 2\nrepos: [{{{builtin}}}, {{{suite}}}]")
    assert [repo.most_runs for repo in mixed.repos.values()] == [2, 1]


def test_reference_to_a_secret_is_no_secret(read):
    read(
        ONE_REPO + "setup: NPM_TOKEN=$NPM_TOKEN_FOR_THE_FLEET curl https://me:$TOKEN@example.org/task-runner-for-all\n"
    )


def test_repo_settings_win_over_the_fleets_and_defaults_depend_on_the_worker(read):
    text = """\
verify: make test
max_attempts: 5
repos:
  - &first {url: /srv/org/a, worker: builtin, verify: [pytest]}
  - {<<: *first, url: /srv/org/b, stop_grace: 0}
  - https://github.com/org/c
"""
    a, b, c = read(text).repos.values()
    assert (a.verify, a.max_attempts, a.run_timeout, a.stop_grace, a.tracker) == (("pytest",), 5, 7200, 10, "local")
    assert (b.verify, b.stop_grace) == (("pytest",), 0)
    assert (c.verify, c.run_timeout, c.stop_grace, c.tracker) == (("sh", "-c", "make test"), None, 300, "github")


@pytest.mark.parametrize(
    "profiles",
    [
        "default: big\nprofiles:\n  big: {model: 'q:32b', ctx: 64k, novel: [1]}\n  small:\n",
        "default: big\nbig: {model: m, ctx: 200000, reasoning: low, allowed: 'a,b'}\nsmall: {cost_in: 0.25}\n",
    ],
)
def test_both_layouts_of_the_suites_profiles_file_are_read(read, profiles):
    config = read(ONE_REPO, profiles=profiles)
    assert (set(config.profiles), config.repos["org/api"].profile) == ({"big", "small", "tier-a", "tier-b"}, "big")


def test_node_file_wins_and_paths_start_at_their_file(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    (tmp_path / "agent").touch()
    fleet = ONE_REPO + "workspace: ws\nmodel_profiles: {p: {command: [./agent]}}\n"
    config = read(fleet, profiles="p: {command: suite}\n")
    assert (config.repos["org/api"].checkout, config.profiles["p"].command) == (
        tmp_path / "ws/org__api",
        (f"{tmp_path}/agent",),
    )
    config = read(fleet, "workspace: ~/ws\nmodel_profiles: {p: {command: [node]}}\n")
    assert (config.repos["org/api"].checkout, config.profiles["p"].command) == (
        Path("/home/someone/ws/org__api"),
        ("node",),
    )


def test_profile_names_go_unchecked_only_while_none_is_defined(read, problems):
    text = ONE_REPO + "default_profile: anything\n"
    assert read(text).repos["org/api"].profile == "anything"
    assert "unknown profile" in problems(text, profiles="other: {}\n")[0]


@pytest.mark.parametrize(
    ("entry", "node", "expected"),
    [
        ("{model: claude-sonnet-4-6}", "harness: codex", ("claude", None, "claude", False)),
        ("{model: gpt-5.1-codex}", None, ("codex", None, "codex", False)),
        ("{model: 'gpt-oss:20b'}", None, ("opencode", OLLAMA, "p", True)),
        ("{model: qwen3-32b-instruct}", "harness: claude", ("claude", OLLAMA, "p", True)),
        ("{model: 'ollama/qwen3:32b', harness: opencode}", None, ("opencode", OLLAMA, "p", True)),
        ("{model: openrouter/some/model}", None, ("opencode", None, "opencode", False)),
        ("{ctx: 64k}", "harness: codex", ("codex", None, "codex", False)),
        ("{model: m, base_url: 'http://gpu:8000/v1/'}", None, ("opencode", "http://gpu:8000/v1", "p", False)),
        (
            "{model: m, base_url: 'https://example.org', account: a}",
            None,
            ("opencode", "https://example.org", "a", False),
        ),
    ],
)
def test_harness_server_account_and_price_are_inferred(read, entry, node, expected):
    profile = read(ONE_REPO, node, f"p: {entry}\n").profiles["p"]
    assert (profile.harness, profile.base_url, profile.account, profile.is_free) == expected
    assert profile.fallback_to is None


@pytest.mark.parametrize(
    ("entry", "is_free"),
    [
        ("model: 'glm-5:cloud'", False),
        ("model: 'ollama/gpt-oss:120b-cloud'", False),
        ("model: 'word-cloud:7b'", True),
        ("model: m, base_url: 'https://llm.corp.internal'", False),
        ("model: m, base_url: 'http://litellm:4000'", False),
        ("model: m, base_url: 'http://10.0.0.5:4000', pass_env: [OPENAI_API_KEY]", False),
        ("model: anthropic/claude-opus-5, base_url: 'http://localhost:4000'", False),
        ("model: 'us.anthropic.claude-opus-4-5-v1:0', base_url: 'http://localhost:4000'", False),
        ("model: azure-gpt-5, base_url: 'http://localhost:4000'", False),
        ("model: gemini-3-pro, base_url: 'http://localhost:4000'", False),
        ("model: openai/gpt-oss-120b, base_url: 'http://localhost:8000'", True),
        ("model: ollama/m, base_url: 'https://example.org:11434'", False),
        ("model: m, base_url: 'http://localhost:8080'", True),
        ("model: m, base_url: 'http://192.168.1.5:8000'", True),
        ("model: m, base_url: 'http://gpu.lan:11434'", True),
        ("model: vllm/m, base_url: 'http://gpu:8000', pass_env: [OPENAI_API_KEY]", True),
        ("model: m, base_url: 'https://example.org', free: true", True),
        ("model: 'qwen3:32b', free: false", False),
        ("command: [ruff], free: true", True),
    ],
)
def test_only_a_server_that_seems_to_run_the_model_itself_is_free_unless_the_profile_says(read, entry, is_free):
    assert read(ONE_REPO, profiles=f"p: {{{entry}}}\n").profiles["p"].is_free is is_free


@pytest.mark.parametrize(
    "fleet_file",
    [
        f"{ONE_REPO}pass_env: [OPENAI_API_KEY]\n",
        "repos: [{url: 'https://example.org/o/r', pass_env: [OPENAI_API_KEY]}]\n",
    ],
)
def test_server_that_gets_a_key_through_any_pass_env_is_not_free(read, fleet_file):
    assert not read(fleet_file, profiles="p: {model: m, base_url: 'http://localhost:4000'}\n").profiles["p"].is_free


@pytest.mark.parametrize(
    ("profiles", "chosen"),
    [
        (None, "tier-b"),
        ("a: {model: 'q:1'}\nb: {model: sonnet}\n", "tier-b"),
        ("a: {model: 'q:1'}\nb: {model: 'q:2'}\n", None),
        ("a: {model: 'q:1'}\nb: {model: 'q:2', base_url: 'http://gpu:8000'}\n", None),
    ],
)
def test_suite_repo_with_no_profile_never_gets_a_paid_one_among_free_ones(read, profiles, chosen):
    assert read(ONE_REPO, profiles=profiles).repos["org/api"].profile == chosen


@pytest.mark.parametrize(
    ("entry", "api_url"),
    [
        ("url: 'git@github.com:org/api.git'", "https://api.github.com"),
        ("url: 'https://corp.ghe.com/org/api', tracker: github", "https://api.corp.ghe.com"),
        ("url: 'ssh://git@git.example.org:2222/org/api', tracker: github", "https://git.example.org/api/v3"),
        ("url: 'http://me@example.org:3000/git/org/api.git', tracker: gitea", "http://example.org:3000/git/api/v1"),
        ("url: /srv/org/api, tracker: gitea, api_url: 'https://example.org/'", "https://example.org/api/v1"),
        ("url: 'https://github.com/org/api', tracker: local", None),
    ],
)
def test_forges_address_follows_from_the_repos(read, entry, api_url):
    assert read(f"repos: [{{{entry}}}]\n").repos["org/api"].api_url == api_url
