"""Reading the report that an agent may write. It is untrusted, and one that is missing or broken changes nothing."""

import json
import os
import re
from pathlib import Path

from fleet.model.agent_report import AgentReport, ReportStatus
from fleet.model.secrets import Redactor
from fleet.model.subtasks import Subtask
from fleet.model.text import one_line, printable
from fleet.process.files import open_regular
from fleet.worker.subtasks import BadListError, read_subtasks

LARGEST_REPORT = 1_000_000

_LONGEST_TITLE = 120
_LONGEST_TEXT = 8000
_MOST_OBJECTIONS = 10
_LONGEST_OBJECTION = 1000
_LONGEST_NOTHING = 100
_NOTHING = re.compile(r"(?i)\W*(none|no|n/?a|nothing|null|false|no \w* ?changes?)?\W*")
"""What a model writes in a field when it means to leave that out."""
_DENIAL = re.compile(
    r"(?i)\W*(none|n/a|nothing|not applicable|(there (is|are|were) )?no (\w+ ){0,3}(behaviou?r|change))"
)
"""The start of a sentence that says that no behaviour was changed. Taking a declaration for one costs only a draft."""


def read_report(path: Path, redactor: Redactor) -> AgentReport | None:
    try:
        # Whatever else stands there, such as a link to a private file or a pipe that never ends, is no report.
        with open_regular(path) as file:
            if os.fstat(file.fileno()).st_size > LARGEST_REPORT:
                return None
            fields = json.loads(file.read(LARGEST_REPORT))
        said = ReportStatus(re.sub("[ -]", "_", (fields.get("status") or ReportStatus.DONE).strip().lower()))
    except (OSError, ValueError, AttributeError, RecursionError):
        return None

    def texts(name: str) -> list[str]:
        items = value if isinstance(value := fields.get(name), list) else [value]
        written = (redactor.text(printable(item)).strip() for item in items if isinstance(item, str))
        return [text for text in written if len(text) > _LONGEST_NOTHING or not _NOTHING.fullmatch(text)]

    objections = tuple(text[:_LONGEST_OBJECTION] for text in texts("objections")[:_MOST_OBJECTIONS])
    subtasks, problem = tuple[Subtask, ...](), None
    if said is ReportStatus.SPLIT:
        try:
            subtasks = read_subtasks(fields.get("subtasks"), redactor)
        except BadListError as error:
            problem = str(error)
    return AgentReport(
        status=said,
        title=one_line(" ".join(texts("title")))[:_LONGEST_TITLE],
        summary="\n\n".join(texts("summary"))[:_LONGEST_TEXT],
        behaviour_changes="\n\n".join(text for text in texts("behaviour_changes") if not _DENIAL.match(text))[
            :_LONGEST_TEXT
        ],
        objections=objections if objections or fields.get("objections") == [] else None,
        subtasks=subtasks,
        subtasks_problem=problem,
    )
