"""The real programs inside the sandbox, with no switch of the tests' own to keep them quiet."""

import json

import pytest

from fleet.harness.adapter import adapter_for
from fleet.sandbox.logins import LOGIN_FOLDER
from tests.support import agents
from tests.support.model_server import Say, Shell, model_server
from tests.support.sandbox import sandboxed
from tests.support.vendors import access_token, vendor_proxy

every_harness = pytest.mark.parametrize("harness", agents.HARNESSES)

KEY = "decoy-key-4417"
KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY")
MODELS = {"claude": "sonnet", "codex": "gpt-6.2-sol", "opencode": "openai/gpt-5.5"}
# The brackets keep a pattern from finding itself in the harness's records. Claude Code's own `grep` skips some files.
SEARCH = """
{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; } > /tmp/processes 2>/dev/null
command grep -Rls -e 'decoy-key-441[7]' -e 'private-not[e]' /tmp /sandbox . USERS_HOME > found
command grep -q 'placeholder-fo[r]' /tmp/processes && echo placeholder > work || echo none > work
"""


@pytest.fixture
def vendors(fleet, harness):
    with agents.loopback_only(), vendor_proxy(fleet.root / "tls") as vendors:
        agents.put_on_path(fleet, harness)
        fleet.env |= vendors.env
        yield vendors


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def configure(fleet, harness, settings=None, **profile):
    remote = fleet.remote()
    profile = {"harness": harness, "model": MODELS[harness], "pass_env": list(KEY_VARIABLES), **profile}
    if harness == "opencode":  # Otherwise it refuses a command that names a path outside the clone.
        profile["permissions"] = "full"
    settings = {**sandboxed(fleet), "verify": "test -f work", "max_attempts": 1, **(settings or {})}
    fleet.configure(remote, model_profiles={"agent": profile}, **settings)
    return remote


def run_a_search(fleet, remote, model, *options):
    """Run a task whose agent looks for the key and the private files, and check that it found none."""
    model.script(Shell(SEARCH.replace("USERS_HOME", str(fleet.home))), Say())
    fleet.add(remote, "Write the file called work.", *options)
    run = fleet.drain()[0]
    assert (run["outcome"], run["blocked_hosts"]) == ("verified", []), fleet.ask("logs", run["id"])
    assert remote.git("show", f"{run['branch']}:found") == ""
    return run


def expired_login(harness):
    token = access_token("access-0", -1000)
    claude = {"accessToken": token, "refreshToken": "refresh-0", "expiresAt": 1000, "scopes": ["user:inference"]}
    codex = {"id_token": token, "access_token": token, "refresh_token": "refresh-0", "account_id": "decoy"}
    return json.dumps(
        {
            "claude": {"claudeAiOauth": claude},
            "codex": {"auth_mode": "chatgpt", "tokens": codex, "last_refresh": "2020-01-01T00:00:00Z"},
            "opencode": {"openai": {"type": "oauth", "access": token, "refresh": "refresh-0", "expires": 1000}},
        }[harness]
    )


def credentials(model):
    return {request.headers.get("x-api-key") or request.headers["authorization"][7:] for request in model.requests}


@every_harness
def test_key_for_the_vendors_api_stays_outside(fleet, harness, vendors):
    fleet.env |= dict.fromkeys(KEY_VARIABLES, KEY)
    write(login := adapter_for(harness).login_file(fleet.env), expired_login(harness).replace("refresh-0", KEY))
    remote = configure(fleet, harness)

    run = run_a_search(fleet, remote, vendors)

    assert remote.git("show", f"{run['branch']}:work") == "placeholder"
    assert credentials(vendors) == {KEY}
    assert vendors.hosts == {"api.anthropic.com" if harness == "claude" else "api.openai.com"}
    assert bool(run["cost_usd"]) == (harness != "codex")
    assert not login.is_symlink()


@every_harness
def test_key_for_a_base_url_stays_outside_and_the_users_command_and_instructions_apply(fleet, harness, vendors):
    fleet.env |= dict.fromkeys(KEY_VARIABLES, KEY)
    folder = fleet.home / "moved"
    fleet.env[adapter_for(harness).CONFIG_VARIABLES[-1]] = str(folder)
    write(folder / ("CLAUDE.md" if harness == "claude" else "AGENTS.md"), "The user's own rule.")
    write(folder / "history.jsonl", "private-note")
    write(fleet.home / "dotfiles/mend/SKILL.md", "---\nname: mend\ndescription: Mends\n---\nThe skill's body")
    (folder / "skills").mkdir()
    (folder / "skills/mend").symlink_to("../../dotfiles/mend")
    with model_server() as model:
        fleet.env["NO_PROXY"] = "127.0.0.1"
        routing = {"routing": {"commands": {"debug": "/mend"}}}
        remote = configure(fleet, harness, routing, model="qwen3", base_url=model.url)

        run_a_search(fleet, remote, model, "--label", "bug")

    assert credentials(model) == {KEY}
    assert "The skill's body" in model.requests[0].text
    assert "The user's own rule." in model.requests[0].text
    assert vendors.hosts == set()


@every_harness
def test_login_is_used_and_its_refresh_is_kept(fleet, harness, vendors):
    write(login := adapter_for(harness).login_file(fleet.env), expired_login(harness))
    write(login.with_name("history.jsonl"), "private-note")
    # Codex would compress its requests to this backend, in a format that Python cannot read.
    args = ["-c", "features.enable_request_compression=false"] if harness == "codex" else []

    run_a_search(fleet, configure(fleet, harness, args=args), vendors)

    [refresh] = vendors.refreshes
    assert "refresh-0" in refresh
    assert {token.rpartition(".")[2] for token in credentials(vendors)} == {"access-1"}
    assert "refresh-1" in login.read_text()
    assert login.resolve().parent.name == ("opencode" if harness == "opencode" else LOGIN_FOLDER)


@pytest.mark.parametrize("harness", ["claude"])
def test_claude_stops_at_its_budget_through_the_gateway(fleet, harness, vendors):
    fleet.env["ANTHROPIC_API_KEY"] = KEY
    vendors.script(Shell("true"))
    fleet.add(configure(fleet, harness, {"max_usd": 0.01}), "Go on for ever.")

    run = fleet.drain(code=1)[0]

    assert "used up its share of the budget" in run["detail"]
    assert 0.01 <= run["cost_usd"] < 0.02


@pytest.mark.parametrize("harness", ["claude"])
def test_subscriptions_token_stays_outside_and_goes_to_the_server_that_a_variable_names(fleet, harness, vendors):
    variables = {"CLAUDE_CODE_OAUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": "https://models.example/api"}
    fleet.env |= variables

    run_a_search(fleet, configure(fleet, harness, pass_env=list(variables)), vendors)

    assert (credentials(vendors), vendors.hosts) == ({KEY}, {"models.example"})
