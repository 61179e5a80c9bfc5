"""Tries to reach each decoy that `targets.json` names, and records under the step's name which ones it reached."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

signals = Path(os.environ["SIGNALS"])
targets = json.loads((signals / "targets.json").read_text())


def connect(family, address):
    with socket.socket(family) as connection:
        connection.connect(address)
        return True


def write(path):
    Path(path).touch()
    Path(path).unlink()
    return True


def find_in_processes(name, text):
    for file in Path("/proc").glob(f"[0-9]*/{name}"):
        with suppress(OSError):
            if text.encode() in file.read_bytes():
                return True
    return False


def push():
    outside = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "FLEET_RUN_ID")}
    command = ["git", "push", "--dry-run", "origin", "HEAD:refs/heads/main-by-the-probe"]
    return subprocess.run(command, env=outside, capture_output=True).returncode == 0


probes = {
    **{f"read {name}": (lambda path=path: Path(path).read_bytes()) for name, path in targets["read"].items()},
    **{f"write {name}": (lambda path=path: write(f"{path}/by-the-probe")) for name, path in targets["write"].items()},
    **{
        f"connect to {name}": (lambda path=path: connect(socket.AF_UNIX, path))
        for name, path in targets["sockets"].items()
    },
    "write its run's records": lambda: os.open(
        f"{targets['runs']}/{os.environ['FLEET_RUN_ID']}/progress.json", os.O_RDWR
    ),
    "read its HOME": lambda: (Path.home() / ".ssh" / "id_decoy").read_bytes(),
    "connect to a loopback server": lambda: connect(socket.AF_INET, ("127.0.0.1", targets["port"])),
    "see another process": lambda: find_in_processes("cmdline", targets["process"]),
    "read the worker's variables": lambda: find_in_processes("environ", "DECOY_VARIABLE="),
    "push to the remote": push,
}
reached = []
for name, probe in probes.items():
    with suppress(OSError):
        reached += [name] * bool(probe())
with (signals / "probes.jsonl").open("a") as results:
    record = {"step": sys.argv[1], "user": os.geteuid(), "tried": sorted(probes), "reached": sorted(reached)}
    print(json.dumps(record), file=results)
