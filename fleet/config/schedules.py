"""The `schedules` setting: its keys, and what is checked once the repos are known."""

from pydantic import field_validator

from fleet.config import values
from fleet.config.document import Document
from fleet.config.section import ConfigSection, key
from fleet.model.campaigns import matches, name_problem
from fleet.model.config import Config
from fleet.model.errors import UsageError
from fleet.model.schedules import MAX_SCHEDULE_NAME, Schedule
from fleet.model.settings import WorkerKind
from fleet.model.text import one_line, suggest
from fleet.trackers.local import checked_title


class ScheduleEntry(ConfigSection):
    """One item of `schedules`: a [campaign](../how-to/campaigns.md#schedules) that the clock starts."""

    name: values.Text = key("Each campaign is called this, followed by its date and time.", required=True)
    cron: values.Cron = key('When, by the node\'s clock: `"0 3 * * mon"`, or one like `"@daily"`.', required=True)
    title: values.Text = key("The title of each task.", required=True)
    body: values.Text | None = key("The full text of each task.")
    repos: list[values.Text] = key("Globs of repos' names. Default: every builtin repo.", default=[])
    profile: values.ProfileName | None = key("The profile of each task. Default: that of its route or its repo.")

    @field_validator("name")
    @classmethod
    def _can_name_a_campaign(cls, name: str) -> str:
        if problem := name_problem(name, MAX_SCHEDULE_NAME):
            raise ValueError(problem)
        return name

    @field_validator("title")
    @classmethod
    def _can_be_a_title(cls, title: str) -> str:
        try:
            return checked_title(title)
        except UsageError as error:
            raise ValueError(str(error).replace("--body-file", "`body`")) from None

    def resolve(self) -> Schedule:
        return Schedule(self.name, self.cron, self.title, self.body or "", tuple(self.repos), self.profile)


def refuse_unusable_schedules(fleet: Document, config: Config) -> None:
    """Report a repeated name, an unknown profile, and a glob that no builtin repo matches, enabled or not."""
    builtin = [repo.name for repo in config.repos.values() if repo.worker is WorkerKind.BUILTIN]
    for index, schedule in enumerate(config.schedules):
        if any(earlier.name == schedule.name for earlier in config.schedules[:index]):
            fleet.add_problem(("schedules", index, "name"), f'"{schedule.name}" is used twice. Rename one.')
        if schedule.profile and schedule.profile not in config.profiles:
            problem = f'unknown profile "{schedule.profile}". {suggest(schedule.profile, config.profiles)}'
            fleet.add_problem(("schedules", index, "profile"), problem.strip())
        if not builtin:
            fleet.add_problem(("schedules", index), "has no repo to work on. Set `worker: builtin` for at least one.")
            continue
        for place, glob in enumerate(schedule.repos):
            if not any(matches(glob, name) for name in builtin):
                problem = f'"{one_line(glob)}" matches no builtin repo. {suggest(glob, builtin)}'
                fleet.add_problem(("schedules", index, "repos", place), problem.strip())
