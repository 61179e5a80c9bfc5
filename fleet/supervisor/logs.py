"""The supervisor's log: on stderr and in a rotated file, as text or JSON lines."""

import json
import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path

from fleet.model.secrets import redact
from fleet.model.text import one_line
from fleet.model.units import show_time
from fleet.supervisor.suite_lines import lines

MAX_BYTES = 5_000_000
BACKUPS = 3

_FIELDS = ("event", "repo", "task", "run", "outcome")


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{show_time(record.created)} {record.levelname.lower():7} {one_line(record.getMessage())}"
        return redact(f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": show_time(record.created),
            "level": record.levelname.lower(),
            "message": redact(record.getMessage()),
            **{name: getattr(record, name) for name in _FIELDS if hasattr(record, name)},
        }
        if record.exc_info:
            entry["traceback"] = redact(self.formatException(record.exc_info))
        return json.dumps(entry)


def start_logging(path: Path, *, as_json: bool, quiet: bool = False) -> None:
    """Log to stderr and to `path`.

    Only the holder of the supervisor's lock may call this, since two processes cannot share a rotating file.
    """
    logging.raiseExceptions = False  # A full disk or a closed terminal costs log lines, and nothing else.
    logger = logging.getLogger("fleet")
    logger.setLevel(logging.INFO)
    stderr = logging.StreamHandler()
    if quiet:  # A stop may last for weeks, and cron would mail every pass's reminder.
        stderr.addFilter(lambda record: getattr(record, "event", None) != "stop")
    file = RotatingFileHandler(path, maxBytes=MAX_BYTES, backupCount=BACKUPS, encoding="utf-8")
    for handler in (stderr, file):
        handler.setFormatter(_JsonFormatter() if as_json else _TextFormatter())
        logger.addHandler(handler)


def start_suite_lines() -> None:
    stdout, stderr = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr)
    stdout.addFilter(lambda record: record.levelno < logging.WARNING)
    stderr.setLevel(logging.WARNING)
    lines.setLevel(logging.INFO)
    lines.addHandler(stdout)
    lines.addHandler(stderr)
