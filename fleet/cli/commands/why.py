"""`why`"""

from dataclasses import asdict

import click

from fleet.cli.options import config_options, json_option
from fleet.cli.outline import wrapped
from fleet.cli.output import say, say_json, say_styled
from fleet.cli.view import complete_names
from fleet.model.config import Sources
from fleet.model.subtasks import LIMITS_IN_WORDS, Split, numbers_after
from fleet.model.text import one_line
from fleet.policy.explain import why_repo
from fleet.policy.parking import proposed_split
from fleet.reporting.blocked import with_blocked_hosts
from fleet.reporting.formats.pull_state import pull_state_in_words, pull_state_json
from fleet.reporting.formats.report_json import why_json
from fleet.reporting.formats.status_json import nodes_json
from fleet.reporting.formats.wording import clearing, node_in_words
from fleet.reporting.view import open_view


@click.command()
@click.argument("name", metavar="TASK|REPO", shell_complete=complete_names)
@json_option
@config_options
def why(sources: Sources, name: str, as_json: bool) -> None:
    """Explain why a task or a repo is waiting. It also says what would let it go on."""
    with open_view(sources) as view:
        task = view.task(name) if view.means_a_task(name) else None
        repo = task.repo if task else view.repo_name(name)
        status = view.status()
        row = task and status.task(task)
        answer, blocked = with_blocked_hosts(view, row.why if row else why_repo(status.plan, repo), repo, task)
    split = (task.approved_split or proposed_split(task)) if task else None
    if as_json:
        say_json(
            repo=repo,
            task=task and task.name,
            state=row.state if row else None,
            **why_json(answer),
            blocked_hosts=blocked,
            subtasks=split and [asdict(subtask) for subtask in split.subtasks],
            pull_request_state=task and pull_state_json(task),
            nodes=nodes_json(status.nodes),
        )
        return
    say_styled(task.name if task else repo, f": {one_line(task.title)}" if task else "", bold=True)
    say(*wrapped(answer.reason, "  Why:     ", " " * 11))
    if task and (standing := pull_state_in_words(task)):
        say(f"  PR:      {standing}")
    if ends := clearing(answer, status.now):
        say(*wrapped(ends, "  Clears:  ", " " * 11))
    elif answer.needs_you:
        say("  Clears:  not by itself")
    if answer.command:
        say(f"  Command: {answer.command}")
    for node in status.nodes if len(status.nodes) > 1 else ():
        say(f"  Node:    {node.node_id}: {node_in_words(node, status.now)}")
    if split and not split.approved_by:
        _show_proposal(split)


def _show_proposal(split: Split) -> None:
    say("", f"  The agent's list, in its own words. {LIMITS_IN_WORDS}")
    for place, subtask in enumerate(split.subtasks, start=1):
        say("", f"  {place}. {subtask.title}{numbers_after(subtask)}")
        for line in subtask.body.splitlines():
            say(f"     | {line}")
