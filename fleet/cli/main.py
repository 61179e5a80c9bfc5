"""The `autospec-fleet` command."""

import gc
import os
from importlib import import_module
from typing import Any

import click

from fleet.cli.output import warn
from fleet.model.errors import FleetError, explain, unwrapped
from fleet.model.text import suggest

COMMANDS = (
    *("init", "check", "sync", "task", "campaign", "run", "status", "why", "report", "runs", "logs", "diff", "retry"),
    *("checkout", "publish", "stop", "pause", "resume", "route", "gui", "dashboard", "doctor", "gc", "service"),
    *("skill", "store", "update", "completion"),
)

# Set when we are started from a git hook. They would aim every git call at the hook's repository.
_ENCLOSING_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
# Importing makes many objects and no garbage. At the default of 700, looking for some is a tenth of a short command.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class _LazyGroup(click.Group):
    """Imports only the command that is called, and reports expected failures without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = getattr(import_module(f"fleet.cli.commands.{cmd_name}"), cmd_name)
            return command
        if not ctx.resilient_parsing and not cmd_name.startswith("-"):
            ctx.fail(f'No such command "{cmd_name}". {suggest(cmd_name, COMMANDS)}')
        return None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        # The suite's skills take this one word in any case and with any padding, as it comes from a chat message.
        if args and args[0].strip().lower() == "update":
            args = ["update", *args[1:]]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (FleetError, OSError, ExceptionGroup) as raised:
            error = unwrapped(raised)
            if isinstance(error, BrokenPipeError) or not isinstance(error, FleetError | OSError):
                raise
            warn(*explain(error).splitlines())
            ctx.exit(error.exit_code if isinstance(error, FleetError) else 1)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="autospec-fleet", message="autospec-fleet %(version)s")
def cli() -> None:
    """Keep coding agents working through the task queues of many git repositories.

    Exit codes: 0 done; 1 a repo, task or check failed; 2 bad usage or config, with nothing changed.
    """


def main() -> None:
    for name in _ENCLOSING_REPOSITORY:
        os.environ.pop(name, None)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        cli(prog_name="autospec-fleet")
    finally:
        gc.freeze()  # Or the interpreter searches every module for cycles, just before it exits.
