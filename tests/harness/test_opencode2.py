"""The corners of a run of OpenCode 2 that the real program's tests do not reach."""

import json
import sqlite3
from contextlib import closing

import pytest

from fleet.harness.adapter import AgentRequest, Skill, adapter_for
from fleet.model.sandbox import GATEWAY_ORIGIN
from fleet.model.settings import HarnessKind, SandboxSettings
from tests.support.builders import a_profile

DATA = ".local/share/opencode"
CONFIG = ".config/opencode/opencode.json"
LOGIN = {"type": "oauth", "access": "a-token", "refresh": "a-token"}


@pytest.fixture
def invoke(tmp_path):
    def invoke(files=None, env=None, command=None, sandbox=None, **keys):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        profile = a_profile(harness=HarnessKind.OPENCODE, command=(), **keys)
        skill = Skill(command, tmp_path, is_suite_skill=False) if command else None
        env, cwd = {"HOME": str(tmp_path), **(env or {})}, tmp_path / "clone"
        request = AgentRequest(profile, "one $1 three", cwd, (), env, skill, sandbox=sandbox, version=(2, 2, 5))
        return adapter_for(HarnessKind.OPENCODE).invocation(request)

    return invoke


def store(home, *credentials):
    """Each credential is a provider, whether it is the active one, and its value."""
    (home / DATA).mkdir(parents=True)
    with closing(sqlite3.connect(home / DATA / "opencode.db")) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE credential (id, time_created, integration_id, active, value)")
        for number, (provider, is_active, value) in enumerate(credentials):
            row = (number, number, provider, is_active, json.dumps(value))
            database.execute("INSERT INTO credential VALUES (?, ?, ?, ?, ?)", row)


def config_of(invocation):
    return json.loads(invocation.env["OPENCODE_CONFIG_CONTENT"])


@pytest.mark.parametrize(
    ("files", "prompt"),
    [
        ({".config/opencode/commands/go.md": "---\nagent: a\n---\nDo $ARGUMENTS."}, "Do one $1 three."),
        ({".config/opencode/command/go.md": "Do $2, then $1."}, "Do $1 three, then one."),
        ({".config/opencode/command/go.md": "Do $3$4."}, "Do three."),
        ({CONFIG: {"commands": {"go": {"template": "Do it."}}}}, "Do it.\n\none $1 three"),
        (
            {".claude/skills/go/SKILL.md": "---\nname: go\n---\nDo $ARGUMENTS."},
            "Do one $1 three.\n\nThe files of this skill are in HOME/.claude/skills/go.",
        ),
    ],
)
def test_command_becomes_the_prompt(invoke, tmp_path, files, prompt):
    assert invoke(files, command="go").stdin == prompt.replace("HOME", str(tmp_path))


def test_repos_command_needs_repo_hooks_and_may_not_link_outside(invoke, tmp_path):
    files = {"clone/.opencode/command/go.md": "Theirs", "private": "Mine"}
    assert invoke(files, command="go", repo_hooks=True).stdin.startswith("Theirs")
    with pytest.raises(OSError, match="no command or skill /go"):
        invoke(command="go")
    (tmp_path / "clone/.opencode/command/linked.md").symlink_to(tmp_path / "private")
    with pytest.raises(OSError, match="no command or skill /linked"):
        invoke(command="linked", repo_hooks=True)


def test_profile_may_name_its_agent_and_the_user_a_search_provider(invoke):
    invocation = invoke({CONFIG: {"websearch": {"provider": "exa"}}}, args=("--agent=mine",))
    assert "--agent" not in invocation.argv
    assert config_of(invocation)["websearch"] == {"provider": "exa"}


def test_served_model_gets_its_context_and_no_thinking_level_that_was_not_asked_for(invoke):
    config = config_of(invoke(model="qwen3", base_url="http://127.0.0.1:11434", ctx=200_000))
    assert config["provider"]["autospec-fleet"]["models"]["qwen3"] == {"limit": {"context": 200_000, "output": 32_000}}
    assert config["plugins"][0]["options"]["variant"] is None


def test_active_stored_key_goes_to_the_gateway_and_reading_it_writes_nothing(invoke, tmp_path):
    store(tmp_path, ("groq", True, {"type": "key", "key": "active"}), ("groq", False, {"type": "key", "key": "newer"}))
    gateway = invoke(sandbox=SandboxSettings()).needs.gateway
    assert (gateway.origin, list(gateway.keys.values())) == ("https://api.groq.com", ["active"])
    assert [path.name for path in (tmp_path / DATA).iterdir()] == ["opencode.db"]


def test_stored_key_that_no_gateway_can_carry_goes_inside_alone(invoke, tmp_path):
    store(tmp_path, ("opencode", True, {"type": "key", "key": "my-key"}), ("openai", True, LOGIN))
    invocation = invoke(sandbox=SandboxSettings(), model="opencode/a")
    assert (invocation.needs.env["OPENCODE_API_KEY"], invocation.needs.login) == ("my-key", None)
    assert "a-token" not in f"{invocation.env} {invocation.needs.env}"


def test_provider_in_the_newer_form_is_reached_through_the_gateway(invoke):
    provider = {"settings": {"baseURL": "https://models.example", "apiKey": "{env:MY_KEY}"}}
    theirs = {"model": {"providerID": "mine", "model": "a"}, "providers": {"mine": provider}}
    invocation = invoke(env={"OPENCODE_CONFIG_CONTENT": json.dumps(theirs), "MY_KEY": "k"}, sandbox=SandboxSettings())
    assert invocation.needs.gateway.origin == "https://models.example"
    assert config_of(invocation)["providers"]["mine"]["settings"]["baseURL"] == GATEWAY_ORIGIN


def test_subscription_is_used_in_the_sandbox_only_if_the_user_shares_the_database(invoke, tmp_path):
    store(tmp_path, ("openai", True, LOGIN))
    with pytest.raises(OSError, match=f"add {tmp_path / DATA} to sandbox.write"):
        invoke(sandbox=SandboxSettings(read=(tmp_path / DATA,)))
    assert "auth.openai.com" in invoke(sandbox=SandboxSettings(write=(tmp_path / DATA,))).needs.hosts


def test_damaged_database_is_named_and_is_not_needed_with_a_key(invoke):
    with pytest.raises(OSError, match=r"logins cannot be read from .*opencode\.db"):
        invoke({f"{DATA}/opencode.db": "Not a database." * 100}, sandbox=SandboxSettings(), model="groq/a")
    assert invoke(env={"GROQ_API_KEY": "k"}, sandbox=SandboxSettings()).needs.gateway
