"""A real cron, and stand-ins for systemctl and launchctl, which keep their state in the fleet's home."""

import shutil
import subprocess
from pathlib import Path

from tests.support.fleet import STAND_INS
from tests.support.waiting import missing

# In a mount namespace, where cron's folders are empty ones of our own. `@reboot` saves waiting for the minute.
_PRIVATE_CRON = """
set -e
for folder in /var/spool/cron /etc/cron.d /run; do mount -t tmpfs -o mode=755 none $folder; done
mount --bind /dev/null /etc/crontab
mkdir -m 1730 /var/spool/cron/crontabs
eval "$0"
{ echo 'MAILTO=""'; crontab -l; } | sed 's|^[*]/5 [*] [*] [*] [*]|@reboot|' | crontab -
exec env -i /usr/sbin/cron -f
"""

_SCRIPTS = {
    "systemctl": 'echo "$*" >>"$HOME/calls"',
    "launchctl": """
        case $1 in
        print) test -e "$HOME/loaded"; exit ;;
        bootstrap) touch "$HOME/loaded" ;;
        bootout) rm "$HOME/loaded" ;;
        esac
        echo "$1" >>"$HOME/calls" """,
}


def stand_in(fleet, name, script, *, interpreter="/bin/sh"):
    """Put a program first on the fleet's PATH."""
    folder = fleet.root / "bin"
    if not folder.exists():
        folder.mkdir()
        fleet.env["PATH"] = f"{folder}:{fleet.env['PATH']}"
    (folder / name).write_text(f"#!{interpreter}\n{script}\n")
    (folder / name).chmod(0o755)


def stand_in_managers(fleet):
    for name, script in _SCRIPTS.items():
        stand_in(fleet, name, script)


def private_cron(fleet, write_crontab):
    """Start the real cron, after a command that writes its crontab. A line for every five minutes runs at once."""
    can_isolate = shutil.which("unshare") and not subprocess.run(["unshare", "--mount", "true"]).returncode
    if not Path("/usr/sbin/cron").exists() or not can_isolate:
        missing("this needs root with a mount namespace, and `scripts/install-test-tools cron`")
    env = fleet.env | {"PATH": fleet.env["PATH"].replace(f":{STAND_INS}", "")}
    argv = ["unshare", "--mount", "--propagation", "private", "sh", "-c", _PRIVATE_CRON, write_crontab]
    return fleet.spawn(argv, env=env)
