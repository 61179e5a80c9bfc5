"""Adding and cancelling campaigns, with or without a supervisor."""

from collections.abc import Sequence
from dataclasses import replace

from fleet.model.campaigns import Campaign, name_problem, resume_command
from fleet.model.config import Config
from fleet.model.errors import UsageError
from fleet.model.folders import StateFolder
from fleet.model.settings import Repo
from fleet.model.tasks import ENDED, Gate, Task
from fleet.model.text import one_line, suggest
from fleet.store.store import Store
from fleet.supervisor import requests
from fleet.trackers.local import LocalList, checked_title


def add_campaign(store: Store, config: Config, campaign: Campaign, repos: Sequence[Repo]) -> list[Task]:
    """Add the campaign if it is new, and a task for each of the repos that has none. Returns the added tasks.

    It is one transaction, so two callers make one set. It raises UsageError, and adds nothing, if the campaign is
    invalid or its name is another's.
    """
    campaign = _checked(campaign, config)
    with store.transaction():
        if earlier := store.campaigns.get(campaign.name):
            _refuse_if_different(earlier, campaign)
        else:
            store.campaigns.add(campaign)
        LocalList(store).prepare(repos)
        taken = {task.repo for task in store.tasks.of_campaign(campaign.name)}
        tasks = [_task_for(repo, campaign) for repo in repos if repo.name not in taken]
        has_new_canary = campaign.canary not in (None, earlier and earlier.canary)
        if earlier and has_new_canary and not tasks:
            raise UsageError(
                f"the campaign {earlier.name} has all those repos already, so --canary would hold nothing back. "
                f"To start over, run `autospec-fleet campaign cancel {earlier.name}` and add it under another name."
            )
        if earlier and earlier.awaits_resume:
            tasks = list(map(_behind_canary, tasks))
        elif campaign.canary and has_new_canary:
            store.campaigns.set_canary(campaign.name, campaign.canary)
            tasks[campaign.canary :] = map(_behind_canary, tasks[campaign.canary :])
        store.tasks.add_all(tasks, campaign.created_at)
    return tasks


def cancel_campaign(store: Store, state: StateFolder, campaign: Campaign) -> list[Task]:
    """Cancel the campaign's tasks that have not ended, with their subtasks, and return them as they were before."""
    with store.transaction():
        tasks = [task for task in store.tasks.of_campaign(campaign.name) if task.state not in ENDED]
        subtasks = [each for task in tasks for each in store.tasks.subtasks(task) if each.state not in ENDED]
        for task in tasks:
            requests.cancel(store, state, task)
    return tasks + subtasks


def _checked(campaign: Campaign, config: Config) -> Campaign:
    if problem := name_problem(campaign.name):
        raise UsageError(problem)
    if campaign.profile is not None and campaign.profile not in config.profiles:
        hint = suggest(campaign.profile, config.profiles)
        raise UsageError(f'unknown profile "{one_line(campaign.profile)}". {hint}'.strip())
    return replace(campaign, title=checked_title(campaign.title))


def _refuse_if_different(earlier: Campaign, campaign: Campaign) -> None:
    differences = {
        f'the title "{earlier.title}"': earlier.title != campaign.title,
        "another body" if earlier.body.strip() else "no body": earlier.body.strip() != campaign.body.strip(),
        f"the profile {earlier.profile}" if earlier.profile else "no profile": earlier.profile != campaign.profile,
    }
    if found := [words for words, differs in differences.items() if differs]:
        raise UsageError(
            f"the campaign {earlier.name} exists already, with {' and '.join(found)}. "
            "To add repos to it, repeat it as it was added. For other work, choose another name."
        )


def _task_for(repo: Repo, campaign: Campaign) -> Task:
    name = campaign.name
    return Task(repo.name, name, campaign.title, tracker=repo.tracker, campaign=name, profile=campaign.profile)


def _behind_canary(task: Task) -> Task:
    reason = (
        f"it waits until you have checked its campaign's first repos (the canary) and run `{resume_command(task.key)}`."
    )
    return replace(task, gate=Gate.CANARY, gate_reason=reason)
