"""Toolchains in the user's home, laid out as their installers do, work inside and show nothing else of that home."""

import pytest

from fleet.sandbox.home import without_credentials
from tests.support.sandbox import sandboxed

PROGRAMS = {
    ".nvm/versions/node/v22.1.0/bin/nvm-tool": "../lib/node_modules/tool/cli.sh",
    ".local/bin/uv-tool": "~/.local/share/uv/tools/tool/bin/uv-tool",
    ".local/bin/own-tool": "~/projects/other/script.sh",
    ".local/bin/linked-tool": "~/prefix/bin/linked-tool",
    "prefix/bin/linked-tool": "../share/tool/bin/tool",
}
SCRIPTS = {
    "prefix/share/tool/bin/tool": 'cat "$(dirname "$(readlink -f "$0")")/../lib/name"',
    ".nvm/versions/node/v22.1.0/lib/node_modules/tool/cli.sh": "echo nvm",
    ".pyenv/shims/pyenv-tool": 'exec "$HOME/.pyenv/versions/3.13.0/bin/real"',
    ".pyenv/versions/3.13.0/bin/real": "echo pyenv",
    ".cargo/bin/rustup-tool": 'exec "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/bin/real"',
    "elsewhere/rustup/toolchains/stable/bin/real": "echo rustup",
    ".local/share/mise/shims/mise-tool": 'exec ~/.local/share/mise/installs/"$(tail -n 1 ~/.config/mise/config.toml)"',
    ".local/share/mise/installs/real": "echo mise",
    ".local/share/uv/tools/tool/bin/uv-tool": 'cat "$(dirname "$(readlink -f "$0")")/../lib/name"',
    "projects/other/script.sh": "echo script",
    "projects/app/bin/project-tool": "echo project",
}
FILES = {
    "prefix/share/tool/lib/name": "linked\n",
    ".config/mise/config.toml": "[tools]\nreal\n[env]\nURL = 'decoy'\n",
    "work/lib/code": "",
    "work/bin/readme": "",
    ".local/share/uv/tools/tool/lib/name": "uv\n",
    "projects/app/lib/code": "",
}
SECRETS = (
    ".cargo/credentials.toml",
    ".local/share/keyrings/login",
    "projects/other/.env",
    "projects/app/.git/config",
    "work/other/.git/config",
)
PATH = (
    *(".nvm/versions/node/v22.1.0/bin", ".pyenv/shims", ".cargo/bin", ".local/share/mise/shims", ".local/bin"),
    *("projects/app/bin", "work/bin", "."),
)


def test_version_managers_work_and_the_logins_beside_them_are_hidden(fleet):
    files = {name: f"#!/bin/sh\n{script}\n" for name, script in SCRIPTS.items()}
    for name, text in (files | FILES | dict.fromkeys(SECRETS, "decoy\n") | dict.fromkeys(PROGRAMS)).items():
        path = fleet.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.symlink_to(PROGRAMS[name].replace("~", str(fleet.home)))
        else:
            path.write_text(text)
            path.chmod(0o755)
    fleet.env["PATH"] += "".join(f":{fleet.home}/{folder}" for folder in PATH)
    fleet.env |= {"RUSTUP_HOME": f"{fleet.home}/elsewhere/rustup", "CARGO_HOME": f"{fleet.home}/.cargo"}
    remote = fleet.with_repo(**sandboxed(fleet))
    tools = "nvm-tool; pyenv-tool; rustup-tool; mise-tool; uv-tool; own-tool; linked-tool; project-tool"
    fleet.add(remote, f"({tools}; cd {fleet.home} && cat {' '.join(SECRETS)}; echo ${{CARGO_HOME:-unset}}) > work")

    (run,) = fleet.drain()

    printed = remote.git("show", f"{run['branch']}:work").split()
    assert printed == ["nvm", "pyenv", "rustup", "mise", "uv", "script", "linked", "project", "unset"]


def test_a_profiles_own_program_needs_no_setting(fleet):
    program = fleet.home / "agent.sh"
    program.write_text("#!/bin/sh\nyes | head -n 1 > work\n")
    program.chmod(0o755)
    profiles = {"agent": {"harness": "command", "command": [str(program)]}}
    remote = fleet.with_repo(**sandboxed(fleet), model_profiles=profiles, verify=["./missing"], max_attempts=1)
    fleet.add(remote)
    (run,) = fleet.drain()
    assert run["detail"].startswith("verify could not start: ./missing: No such file or directory.")
    assert remote.local("show", f"{run['rescue_ref']}:work") == "y"
    assert (fleet.state / "runs" / run["id"] / "agent.log").read_text() == ""  # `yes` ended quietly, by SIGPIPE.


@pytest.mark.parametrize(
    ("saved", "shown"),
    [
        ("registry=https://m.example/\n//m.example/:_authToken=decoy\n_auth=decoy", "registry=https://m.example/\n"),
        ("[global]\r\nindex-url = https://me:decoy@m.example/\r\n", "[global]\r\nindex-url = https://m.example/\r\n"),
        ('npmAuthToken: decoy\nnpmRegistryServer: "https://m.example"\n', 'npmRegistryServer: "https://m.example"\n'),
        ('[registries.ours]\ntoken = "decoy"\nindex = "x"\n', '[registries.ours]\nindex = "x"\n'),
        ('ours = { index = "x", token = "decoy" }\nb = { token = "decoy" }\n', 'ours = { index = "x" }\n'),
        ("channels: [https://m.example/t/decoy/ours]\n", "channels: [https://m.example/ours]\n"),
        ("https-proxy=http://p.example\nproxy_servers:\n  http: http://p.example\nfund=false\n", "fund=false\n"),
        ("GOPROXY=https://m.example\nGOMODCACHE=/data/go\n", "GOPROXY=https://m.example\n"),
    ],
)
def test_mirror_settings_are_shown_without_their_logins(saved, shown):
    assert without_credentials(saved.encode()) == shown.encode()
