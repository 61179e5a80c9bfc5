"""Flaws to put into a copy of the fleet, to show that a chaos run would find them."""

import shutil
from pathlib import Path
from typing import NamedTuple

import fleet

SOURCE = Path(fleet.__file__).parent


class Flaw(NamedTuple):
    file: str
    sound: str
    flawed: str


FLAWS = {
    "rescue": Flaw("workspace/staging.py", "for path in (*edited, *new) if", "for path in edited if"),
    "sweep": Flaw("process/tree.py", "self.members(), signal.SIGKILL", "self.members(), signal.SIGCONT"),
    "stop": Flaw("cli/commands/stop.py", "IMMEDIATE if immediate else", "IMMEDIATE if (immediate := False) else"),
    "stall": Flaw("worker/agent.py", "End.STALLED if silence >= self._repo.stall_timeout else None", "None"),
    "verify": Flaw("worker/drivers/task.py", "if not self._repo.verify:", "if True:"),
    "attempts": Flaw("policy/transitions.py", "attempts = task.attempts + 1", "attempts = 1"),
    "charge": Flaw("worker/commands.py", '= Outcome.STOPPED, f"stopped on', '= Outcome.AGENT_FAILED, f"stopped on'),
    "status": Flaw("reporting/status.py", "problems = list(loaded.problems)", "problems = []"),
    "redact": Flaw("worker/log.py", "data = self._redact(data)", "pass"),
}


def install_flawed(stage, flaw):
    copy = shutil.copytree(SOURCE, stage.root / "product" / SOURCE.name)
    path = copy / flaw.file
    path.write_text(path.read_text().replace(flaw.sound, flaw.flawed))
    for node in stage.nodes:
        node.env["PYTHONPATH"] = str(copy.parent)
