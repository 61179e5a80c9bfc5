"""The settings that the page shows, in its order and in its words. `fleet.config.changes` decides what may be set."""

from fleet.config.changes import FLEET_KEYS, REPO_KEYS
from fleet.model.frozen import frozen
from fleet.model.settings import WorkerKind


@frozen
class Field:
    key: str
    label: str
    help: str
    choices: tuple[str, ...] = ()
    is_profile: bool = False
    unset: str = "no limit"
    """What to call its value when neither the file nor a default gives one."""


_GENERAL = (
    Field("profile", "Profile", "The model and harness that do the work.", is_profile=True, unset="none"),
    Field(
        "default_profile",
        "Default profile",
        "The profile for repos that do not name one.",
        is_profile=True,
        unset="none",
    ),
    Field("worker", "Worker", "autospec-run needs the autospec suite, and builtin does not.", tuple(WorkerKind)),
    Field("label", "Queue label", "Issues with this label are worked on."),
    Field("parallel_repos", "Runs at once", "The most runs at once on each node."),
    Field("workspace", "Workspace", "The folder for the checkouts, unless a node names its own."),
)
_LIMITS = (
    Field("parallel_tasks", "Runs in one repo", "The most runs at once in one repo. Only for the builtin worker."),
    Field("max_attempts", "Attempts", "A task is parked after this many failed runs."),
    Field(
        "max_rounds", "Follow-up rounds", "The most automatic rounds for one pull request. Only for the builtin worker."
    ),
    Field("max_open_prs", "Open pull requests", "The most that the builtin worker keeps open in one repo."),
    Field("max_usd", "Dollars for one task", "A task that has cost this much is parked. Only for the builtin worker."),
    Field("require_proof", "Require proof", "A bug fix needs a test that fails without it.", ("true", "false")),
    Field("max_memory", "Memory", "A run that uses more than this, such as 4GB, is ended."),
    Field("max_log_size", "Log size", "A longer log keeps only its start and its end."),
)
_TIMING = (
    Field("run_timeout", "Run timeout", "The limit for a whole run, such as 90m."),
    Field("stall_timeout", "Stall timeout", "An agent that is silent for this long is ended."),
    Field("stop_grace", "Time to stop", "A run that takes longer to stop is killed."),
    Field("retry_backoff", "Wait before a retry", "It doubles after each failed run."),
    Field(
        "follow_up_delay",
        "Wait after feedback",
        "The quiet time before a follow-up round. Only for the builtin worker.",
    ),
    Field("poll_interval", "Poll interval", "The time between checks of the queues."),
    Field("git_timeout", "Git timeout", "A clone, fetch or push that makes no progress for this long is ended."),
)


def _groups(keys: tuple[str, ...]) -> dict[str, list[Field]]:
    groups = {"General": _GENERAL, "Limits": _LIMITS, "Timing": _TIMING}
    return {title: [field for field in fields if field.key in keys] for title, fields in groups.items()}


FLEET_FIELDS = _groups(FLEET_KEYS)
REPO_FIELDS = _groups(REPO_KEYS)
PROFILE_KEYS = frozenset(field.key for field in _GENERAL if field.is_profile)
