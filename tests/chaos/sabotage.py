"""Flaws to put into a copy of the fleet, to show that a chaos run would find them. Each changes one line."""

import shutil
from pathlib import Path
from typing import NamedTuple

import fleet

SOURCE = Path(fleet.__file__).parent


class Flaw(NamedTuple):
    promise: str
    """The name of the check that must catch it."""
    file: str
    sound: str
    flawed: str


FLAWS = {
    "rescue": Flaw("no_lost_work", "workspace/staging.py", "for path in (*edited, *new) if", "for path in edited if"),
    "force": Flaw("no_lost_work", "supervisor/delivery/publish.py", "if tip is None or tip in ours or", "if True or"),
    "sweep": Flaw(
        "no_doubles_and_no_strays", "process/tree.py", "members(), signal.SIGKILL", "members(), signal.SIGCONT"
    ),
    "comments": Flaw(
        "no_doubles_and_no_strays",
        "trackers/gitea/issues.py",
        "ours = [each for each in comments if",
        "ours = [each for each in () if",
    ),
    "verify": Flaw("no_false_success", "worker/drivers/task.py", "if not self._repo.verify:", "if True:"),
    "attempts": Flaw("no_runaway_spending", "policy/transitions.py", "attempts = task.attempts + 1", "attempts = 1"),
    "budget": Flaw("no_runaway_spending", "policy/budgets.py", "spent=sum(amount for _, amount in used)", "spent=0"),
    "charge": Flaw(
        "no_runaway_spending",
        "worker/commands.py",
        '= Outcome.STOPPED, f"stopped on',
        '= Outcome.AGENT_FAILED, f"stopped on',
    ),
    "status": Flaw("no_silence", "reporting/status.py", "problems = list(loaded.problems)", "problems = []"),
    "reviews": Flaw("no_silence", "policy/follow_up.py", "if signal.trigger in repo.follow_up]", "if False]"),
    "redact": Flaw("no_leaks", "worker/log.py", "LogRedactor(redactor)", "LogRedactor(Redactor(()))"),
}


def install_broken_fleet(bed, flaw):
    copy = shutil.copytree(SOURCE, bed.root / "product" / SOURCE.name)
    path = copy / flaw.file
    path.write_text(path.read_text().replace(flaw.sound, flaw.flawed))
    for node in bed.nodes:
        node.env["PYTHONPATH"] = str(copy.parent)
