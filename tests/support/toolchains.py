"""Real git, git-lfs and npm for a test's fleet."""

import shutil
from pathlib import Path

from tests.support.waiting import missing

GITS = ("system", "current")
"""The system's git, which on Debian is years old, and a current one from conda-forge."""

_CURRENT = Path(__file__).parents[2] / ".test-tools" / "git" / "bin"
_NPMRC = "offline=true\naudit=false\nfund=false\nupdate-notifier=false\nregistry=http://127.0.0.1:9/\n"


def use_git(fleet, which):
    _put_on_path(fleet, ("git", "git-lfs"), _CURRENT if which == "current" else None, "git")


def use_npm(fleet):
    """It is offline, so a test's packages are `file:` ones."""
    _put_on_path(fleet, ("node", "npm"), None, "npm")
    (fleet.home / ".npmrc").write_text(_NPMRC)


def configure_git(fleet, settings):
    """Set the user's own git config."""
    for key, value in settings.items():
        fleet.git(fleet.home, "config", "--global", key, str(value))


def independent_clone(fleet, source, ref):
    """Check the ref out as a stranger would, with none of the user's git config. Returns the folder and its env."""
    home = fleet.root / f"stranger-{len(list(fleet.root.glob('stranger-*')))}"
    home.mkdir()
    env = {name: fleet.env[name] for name in ("PATH", "LANG", "GIT_CONFIG_NOSYSTEM")} | {"HOME": str(home)}
    script = 'git lfs install --skip-repo && git clone -qn "$0" clone && cd clone && git fetch -q origin "$1"'
    steps = ["sh", "-c", f"{script} && git checkout -q FETCH_HEAD", source, ref]
    assert fleet.spawn(steps, cwd=home, env=env).wait() == 0
    return home / "clone", env


def _put_on_path(fleet, programs, folder, tool):
    links = fleet.root / f"{tool}-programs"
    links.mkdir()
    for name in programs:
        found = shutil.which(name, path=folder)
        (links / name).symlink_to(found or missing(f"{name} is not installed; run scripts/install-test-tools {tool}"))
    fleet.env["PATH"] = f"{links}:{fleet.env['PATH']}"
