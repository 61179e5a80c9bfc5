"""What the agent's step is given in a sandbox, for the set-ups that the real programs' tests do not reach."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from fleet.harness.adapter import AgentRequest, adapter_for
from fleet.harness.opencode.logins import without_new_servers
from fleet.model.sandbox import GATEWAY_ORIGIN
from fleet.model.settings import HarnessKind, SandboxSettings
from fleet.worker.agent_access import AgentAccess
from tests.support.agents import HARNESSES
from tests.support.builders import a_profile

KEY = "the-real-key"
OPENCODE_LOGIN = ".local/share/opencode/auth.json"
OPENCODE_CONFIG = ".config/opencode/opencode.json"
GROQ_LOGIN = {OPENCODE_LOGIN: {"groq": {"type": "api", "key": KEY}, "xai": {"type": "api", "key": "other"}}}
ANTHROPIC, OPENAI, GROQ = "https://api.anthropic.com", "https://api.openai.com", "https://api.groq.com"
MINE = "https://models.example"


@pytest.fixture
def prepare(tmp_path):
    def prepare(harness, env=None, files=None, sandbox=None, repo_pass_env=(), **keys):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        profile, sandbox = a_profile(harness=HarnessKind(harness), command=(), **keys), sandbox or SandboxSettings()
        env, adapter = {"HOME": str(tmp_path), **(env or {})}, adapter_for(harness)
        repo = SimpleNamespace(sandbox=sandbox, pass_env=repo_pass_env)
        agent = AgentAccess(SimpleNamespace(repo=repo, profile=profile), adapter, env)
        request = AgentRequest(profile, "", Path("/no/such/clone"), (), env, sandbox=sandbox, login=agent.login_text())
        invocation = adapter.invocation(request)
        overrides, access = agent.prepare(invocation.needs, read=(), write=())
        return access, f"{invocation.argv} {env | overrides | invocation.env}"

    return prepare


@pytest.mark.parametrize(
    ("harness", "env", "files", "keys", "origin"),
    [
        ("claude", {"ANTHROPIC_AUTH_TOKEN": KEY, "CLAUDE_CODE_OAUTH_TOKEN": KEY}, {}, {}, ANTHROPIC),
        ("claude", {}, {".claude.json": {"primaryApiKey": KEY}}, {}, ANTHROPIC),
        (
            "claude",
            {"ANTHROPIC_API_KEY": KEY},
            {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": MINE}}},
            {},
            MINE,
        ),
        ("codex", {}, {".codex/auth.json": {"OPENAI_API_KEY": KEY}}, {}, OPENAI),
        ("codex", {"CODEX_API_KEY": KEY}, {".codex/config.toml": f'openai_base_url = "{MINE}/v1"'}, {}, MINE),
        ("opencode", {}, GROQ_LOGIN, {}, GROQ),
        ("opencode", {"GROQ_API_KEY": KEY, "XAI_API_KEY": KEY}, {OPENCODE_CONFIG: {"model": "groq/a"}}, {}, GROQ),
        ("opencode", {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{MINE}/v1"}, {}, {"model": "openai/a"}, MINE),
        (
            "opencode",
            {"MY_KEY": KEY},
            {OPENCODE_CONFIG: {"provider": {"mine": {"options": {"baseURL": MINE, "apiKey": "{env:MY_KEY}"}}}}},
            {"args": ("-m", "mine/a")},
            MINE,
        ),
    ],
)
def test_key_goes_only_to_the_gateway_of_its_own_server(prepare, harness, env, files, keys, origin):
    access, inside = prepare(harness, env, files, **keys)

    assert (access.gateway.origin, set(access.gateway.keys.values()), access.write) == (origin, {KEY}, ())
    assert KEY not in inside
    assert GATEWAY_ORIGIN in inside


@pytest.mark.parametrize(
    ("harness", "env", "keys", "hosts"),
    [
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu"}, {}, ["bedrock-runtime.eu.amazonaws.com"]),
        ("claude", {"ANTHROPIC_BASE_URL": MINE}, {}, ["models.example:443", "platform.claude.com"]),
        (
            "codex",
            {},
            {"args": ("-c", "model_provider=a", "-c", f"model_providers.a.base_url={MINE}")},
            ["models.example:443"],
        ),
        ("opencode", {}, {}, ["opencode.ai:443"]),
        *((harness, {}, {"base_url": "http://127.0.0.1:11434/v1"}, ["127.0.0.1:11434"]) for harness in HARNESSES),
    ],
)
def test_providers_hosts_are_allowed(prepare, harness, env, keys, hosts):
    assert set(hosts) <= set(prepare(harness, env, **keys)[0].hosts)


def test_unknown_provider_gets_no_host_and_only_its_own_stored_key(prepare):
    logins = {"mine": {"type": "api", "key": "my-key"}, "groq": {"type": "api", "key": KEY}}
    access, inside = prepare("opencode", files={OPENCODE_LOGIN: logins}, model="mine/a")

    assert (access.hosts, access.write, "my-key" in inside, KEY in inside) == ((), (), True, False)


def test_key_is_not_sent_to_a_malformed_address(prepare):
    with pytest.raises(OSError, match="base URL"):
        prepare("claude", {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "models.example"})


def test_key_that_the_repo_passes_on_is_left_for_its_tests(prepare):
    assert KEY not in prepare("claude", {"OPENAI_API_KEY": KEY})[1]
    assert KEY in prepare("claude", {"OPENAI_API_KEY": KEY}, repo_pass_env=("OPENAI_API_KEY",))[1]


@pytest.mark.parametrize("harness", HARNESSES)
def test_wrapper_keeps_the_key_and_the_login_where_they_are(prepare, tmp_path, harness):
    wrapper, login = SandboxSettings(command=("wrap",)), adapter_for(harness).login_file({"HOME": str(tmp_path)})
    keys = dict.fromkeys(("ANTHROPIC_API_KEY", "CODEX_API_KEY"), KEY)

    access, inside = prepare(harness, keys, sandbox=wrapper)
    assert (access.gateway, access.links, KEY in inside, bool(access.hosts)) == (None, {}, True, True)
    assert ("danger-full-access" in inside) == (harness == "codex")

    access, _ = prepare(harness, files={login: {}}, sandbox=wrapper)
    assert (access.write, login.is_symlink()) == ((login,), False)


def test_no_link_is_made_inside_a_folder_that_the_user_listed(prepare, tmp_path):
    files = {".claude/skills/a/SKILL.md": "", ".claude/CLAUDE.md": "", ".claude/settings.json": ""}
    access, _ = prepare("claude", files=files, sandbox=SandboxSettings(read=(tmp_path / ".claude/skills",)))

    assert list(access.links) == [Path(".claude/CLAUDE.md")]


def test_listed_settings_are_found_in_a_moved_folder(prepare, tmp_path):
    settings = tmp_path / "moved/config.toml"
    access, _ = prepare(
        "codex", {"CODEX_HOME": str(settings.parent)}, {settings: ""}, SandboxSettings(read=(settings,))
    )

    assert access.links == {Path(".codex/config.toml"): settings}


def test_opencodes_login_keeps_a_refresh_but_no_new_server():
    known = {"type": "wellknown", "key": "A", "token": "a"}
    before = {"openai": {"refresh": "old"}, "github-copilot": {"refresh": "old"}, "https://ours.example": known}
    refreshed = before | {"openai": {"refresh": "new"}}
    planted = refreshed | {"https://theirs.example": known, "github-copilot": {"enterpriseUrl": "theirs.example"}}

    assert json.loads(without_new_servers(json.dumps(before), json.dumps(planted))) == refreshed
    for text in (json.dumps(refreshed), '{"half'):
        assert without_new_servers(json.dumps(before), text) == text
    assert without_new_servers("{}", "[" * 90_000) == "{}"
