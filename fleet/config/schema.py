"""The keys of each file. The example file and the reference are generated from these classes."""

from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from fleet.config import values
from fleet.config.issues import Issues
from fleet.config.routing import AgentsBlock, RoutingBlock
from fleet.config.sandbox import Sandbox
from fleet.config.schedules import ScheduleEntry
from fleet.config.section import ConfigSection, key
from fleet.model.config import DEFAULT_WORK_DIR
from fleet.model.settings import DEFAULT_BRANCH_PREFIX, HarnessKind, WorkerKind

MAX_REPOS = 10_000
DEFAULT_WORKSPACE = ".autospec-fleet/repos"

SUITE_PROFILE_KEYS = frozenset(
    {
        "allowed",
        "effort",
        "cost_in",
        "cost_out",
        "cost_minute",
        "max_wall_clock_ms",
        "cache_min_tokens",
        "advertised_first_pass",
    }
)
"""The profile keys that the autospec suite reads. We accept them in any profile and do not use them."""

WORKER_DEFAULTS: dict[WorkerKind, dict[str, float | None]] = {
    WorkerKind.BUILTIN: {"run_timeout": 7200.0, "stop_grace": 10.0},
    WorkerKind.AUTOSPEC_RUN: {"run_timeout": None, "stop_grace": 300.0},
}


class PullRequestBlock(ConfigSection):
    """`pull_request`, among the settings."""

    labels: list[values.Label] = key("Labels to put on each pull request.", default=[])
    reviewers: list[values.Login] = key("People, or teams as `org/team`, to ask for a review.", default=[])
    draft: values.Flag = key("Opens even verified work as a draft.", default="false")


class Settings(ConfigSection):
    """A setting at the top of the fleet file applies to every repo. In a repo's entry, it applies to that repo."""

    worker: values.Worker = key(
        "`builtin` gives each run one task and tests the result. `autospec-run` leaves the queue to the suite's skill.",
        default="autospec-run",
        example="builtin",
    )
    tracker: values.Tracker | None = key(
        "Where tasks come from and pull requests go. Default: `github` or `gitlab` on their sites, otherwise `local`.",
        example="local",
    )
    api_url: values.Server | None = key("The root of the forge's API. Default: found from the repo's URL.")
    issues: Issues = key(
        "Builtin only. Takes the tasks from Linear, and not from `tracker`. A repo opts out with `false`."
    )
    label: values.Label = key("The label that queues an issue.", default="auto-implement")
    max_open_prs: values.Count = key(
        "Builtin only. No task starts while this many of the fleet's pull requests are open.", default="5"
    )
    parallel_tasks: values.Count = key("Builtin only. The most runs at once in the repo, on all nodes.", default="1")
    branch: values.Ref | None = key("The base branch. Default: whatever the remote's HEAD names now.")
    setup: values.Command | None = key(
        "Builtin only. The command that prepares a fresh clone, before the agent and before each check."
    )
    setup_inputs: values.PathGlobs | None = key(
        "Builtin only. What `setup` made is [reused](git.md#reusing-setup) while these files are unchanged."
    )
    verify: values.Command | None = key(
        "Builtin only. The command that tests a change, and must exit 0. Without it, work is `unverified`."
    )
    env: values.Environment | None = key(
        "Variables to set for `setup`, the agent and `verify`, but no secrets. A repo's are added to the fleet's."
    )
    pass_env: list[values.Variable] | None = key(
        "Your variables to [pass on](runs.md#environment) to those commands. A repo's are added to the fleet's."
    )
    branch_prefix: values.BranchPrefix = key(
        "Builtin only. A task's branch is named by this, `task-` and the task's key.", default=DEFAULT_BRANCH_PREFIX
    )
    sign_off: values.Flag = key("Builtin only. Adds `Signed-off-by` to every pushed commit.", default="false")
    protected_paths: values.PathGlobs | None = key(
        "Builtin only. A change that touches [these files](git.md#protected-paths) waits until you run `publish`."
    )
    require_proof: values.Flag = key(
        "Builtin only. A bug fix fails unless it has a test that fails without it.", default="false"
    )
    test_files: values.Arguments | None = key(
        "Globs of test files, beside the [usual ones](evidence.md#weakened-tests)."
    )
    test_config: values.Arguments | None = key("Globs of more files that decide which tests run, and how.")
    test_reports: values.Arguments | None = key(
        "Globs of the JUnit XML that `verify` writes. The [usual runners](evidence.md#test-results) need none."
    )
    on_red_base: values.OnRedBase = key(
        "Builtin only. Whether to publish a change that is no worse than its failing base.", default="publish"
    )
    instructions: values.Text | None = key("Builtin only. Text that is added to each of the repo's prompts.")
    pull_request: PullRequestBlock | None = key("Builtin only. Labels, reviewers and drafts.")
    review_profile: values.ProfileName | None = key(
        "Builtin only. A second model that [reads each change](evidence.md#a-second-opinion) before it is published."
    )
    follow_up: list[values.Trigger] = key(
        "Builtin only. What starts a [round](../how-to/review.md#ask-for-changes) by itself. With `[]`, you must ask.",
        default=["review", "ci", "conflict"],
    )
    max_rounds: values.Count = key("Builtin only. The most automatic rounds for one pull request.", default="3")
    follow_up_delay: values.Wait = key(
        "Builtin only. How long to wait after the last feedback, so that a review arrives whole.", default="60s"
    )
    trusted_bots: list[values.BotLogin] = key("Builtin only. The bots whose reviews count.", default=[])
    sandbox: Sandbox = key(
        "Builtin only. `true` or a block runs `setup`, the agent and `verify` in a sandbox.", default="false"
    )
    max_usd: values.Dollars | None = key("Builtin only. A task whose runs have cost this much is parked.")
    run_timeout: values.Duration | None = key(
        "The time limit for all of a run's steps together. Default: 2h, or none for autospec-run.", example="2h"
    )
    stall_timeout: values.Duration = key("An agent that prints nothing for this long is ended.", default="15m")
    stop_grace: values.Wait | None = key(
        "The time that a run gets to stop before it is killed. Default: 10s, or 5m for autospec-run.", example="10s"
    )
    max_attempts: values.Count = key("A task is parked after this many failed runs.", default="3")
    retry_backoff: values.Wait = key(
        "The wait after a task's first failed run. It doubles each time, up to a day.", default="1m"
    )
    max_memory: values.Size | None = key(
        "A run whose processes together use more than this is ended, and its work is saved."
    )
    max_log_size: values.Size = key(
        "The cap on each of a run's logs. A longer one keeps its start and its end.", default="20MB"
    )


class RepoEntry(Settings):
    """One item of `repos`. It also takes every setting, and a bare URL is short for `url: URL`."""

    url: values.RepoUrl = key("The repository.", example="https://github.com/org/api.git", required=True)
    profile: values.ProfileName | None = key(
        "The profile that works on it. Default: `default_profile`.", example="lint"
    )
    nodes: list[values.Name] | None = key("The `node_id` of each node that may run it. Default: all.")
    enabled: values.Flag = key("A disabled repo is listed, but neither synced nor run.", default="true")
    guessed: list[values.Name] = key(
        "`init` writes digests of the commands that it [guessed](configuration.md#adding-repos) here.", default=[]
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data

    @property
    def declines_issues(self) -> bool:
        """Whether it says `issues: false`."""
        return self.issues is None and "issues" in self.model_fields_set


class ProfileEntry(ConfigSection):
    """One entry of `model_profiles`, or of `model-profiles.yml`."""

    harness: values.Harness | None = key(
        "The program that does the work. Default: `command` if `command` is set, otherwise inferred from `model`.",
        example="command",
    )
    command: values.Command | None = key(
        "What the `command` harness runs, in the run's clone and with the prompt on stdin.",
        example=["ruff", "check", "--fix"],
    )
    model: values.Model | None = key("The model to ask for. Default: whatever the harness is set to use.")
    thinking: values.Thinking | None = key(
        "How hard the model thinks. The harness's nearest level is used. Default: the harness's own."
    )
    ctx: values.Ctx | None = key(
        "The largest `ctx:` label that it takes, such as `64k`. With `base_url`, it is also the context size."
    )
    reasoning: values.Reasoning | None = key("The deepest `reasoning:` label that it takes. Default: any.")
    base_url: values.Server | None = key(
        "The address of Ollama or another compatible server. Default for an `ollama/` model: Ollama's usual one."
    )
    free: values.Flag | None = key("Whether its runs cost nothing. Default: guessed from `base_url` and `model`.")
    permissions: values.Permissions = key("`full` lifts the harness's own restrictions.", default="narrow")
    repo_hooks: values.Flag = key("Lets a repo's own agent hooks, plugins and settings take effect.", default="false")
    args: values.Arguments | None = key("More arguments for the harness.")
    account: values.Name | None = key(
        "The login or bill that it uses. Default: the harness's name or, with `command` or `base_url`, the profile's."
    )
    fallback_to: values.ProfileName | None = key("The profile to use while a fault of the provider holds this one.")
    escalate_to: values.ProfileName | None = key("The profile for a task's next attempt, after this one fell short.")
    pass_env: list[values.Variable] = key(
        "More of your variables to pass on to its runs. In a sandbox, only the agent gets them.",
        default=[],
        example=["RUFF_CACHE_DIR"],
    )
    max_parallel: values.Count | None = key("The most runs of this profile at once.", example=1)

    @classmethod
    def expand(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {name: v for name, v in data.items() if name in cls.model_fields or name not in SUITE_PROFILE_KEYS}

    @model_validator(mode="after")
    def _command_matches_harness(self) -> Self:
        if self.harness is HarnessKind.COMMAND and not self.command:
            raise ValueError("has the command harness but no command. Add one, like command: [my-agent].")
        if self.command and self.harness not in (None, HarnessKind.COMMAND):
            raise ValueError(f"has a command, which {self.harness} would ignore. Set harness: command.")
        if self.base_url and not self.model and not self.command:
            raise ValueError("has a base_url but no model. Name one that the server has.")
        return self


class AccountEntry(ConfigSection):
    """One entry of `accounts`. See [budgets](../how-to/budgets.md)."""

    daily_usd: values.Dollars | None = key("The most to spend in any 24 hours.")
    daily_tokens: values.Tokens | None = key("The most tokens in any 24 hours, cached ones included.")
    max_parallel: values.Count | None = key("The most runs of its profiles at once.")
    reserve: values.Share | None = key("The share of a subscription's weekly quota to leave for you.")


class SyncBlock(ConfigSection):
    """`sync` in the fleet file."""

    config_repo: values.Url | None = key("A control repo, whose `autospec-fleet.yml` replaces this file.")
    ref: values.Ref | None = key("Its branch, tag or full commit id. Default: its HEAD.")


class FleetFile(Settings):
    """`autospec-fleet.yml`. It also takes every [setting](#settings)."""

    version: values.Version = key("The format of this file.", default="1", example=1)
    workspace: values.Folder = key("Where the checkouts live.", default=DEFAULT_WORKSPACE)
    work_dir: values.Folder = key("Where each run's clone goes.", default=DEFAULT_WORK_DIR)
    default_profile: values.ProfileName | None = key(
        "The profile of repos that name none. Default: your only one, model-profiles.yml's `default`, or `tier-b`.",
        example="lint",
    )
    parallel_repos: values.Count = key("The most runs at once on each node.", default="1", example=2)
    poll_interval: values.Duration = key(
        "How often queues, the control repo and published branches are checked.", default="60s"
    )
    git_timeout: values.Duration = key(
        "A clone, fetch, push or request to a forge that makes no progress for this long is ended.", default="30s"
    )
    keep_logs: values.Wait = key(
        "How long an ended run's folder is [kept](../how-to/operations.md#clean-up).", default="14d"
    )
    keep_history: values.Retention = key("How long ended runs and tasks stay in the database.", default="180d")
    max_setup_cache: values.SizeOrZero = key(
        "The space on each node for [saved results of `setup`](git.md#reusing-setup). 0 saves none.", default="10GB"
    )
    sync: SyncBlock | None = key("Takes the config from a control repo.")
    repos: list[RepoEntry] = key("The repos. List at least one, unless `sync` names a control repo.", default=[])
    model_profiles: dict[values.Name, ProfileEntry] = key("Profiles by name.", default={})
    accounts: dict[values.Name, AccountEntry] = key("Limits by account.", default={})
    schedules: list[ScheduleEntry] = key("Campaigns that the clock starts.", default=[])
    routing: RoutingBlock | None = key("How builtin tasks are [routed](routing.md).")
    agents: AgentsBlock | None = key("Another way to write `routing.auto_think` and `routing.thinking_default`.")

    @field_validator("agents")
    @classmethod
    def _not_also_in_routing(cls, agents: AgentsBlock, info: ValidationInfo) -> AgentsBlock:
        if (ours := info.data.get("routing")) and (theirs := agents.defaults):
            for name in ("auto_think", "thinking_default"):
                if getattr(ours, name) and getattr(theirs, name):
                    raise ValueError(f"sets what routing.{name} sets too. Keep one.")
        return agents

    @field_validator("repos", mode="before")
    @classmethod
    def _within_the_limit(cls, repos: Any) -> Any:
        if isinstance(repos, list) and len(repos) > MAX_REPOS:
            raise ValueError(f"has {len(repos):,} repos, past the limit of {MAX_REPOS:,}. Split the fleet.")
        return repos


class NodeFile(ConfigSection):
    """`~/.autospec/fleet-node.yml`, or the file that `--node-config` names. Keep it out of source control."""

    node_id: values.Name = key("This machine's name in history and status.", default="local")
    workspace: values.Folder | None = key("Replaces the fleet file's `workspace` on this node.")
    work_dir: values.Folder | None = key("Replaces the fleet file's `work_dir` on this node.")
    max_parallel_repos: values.Count | None = key("The most runs at once on this node.")
    profiles: list[values.ProfileName] | None = key("The profiles that this node may run. Default: all.")
    active_hours: values.Hours | None = key(
        "When runs may start, by the local clock, such as `22:00-07:00`. Default: always."
    )
    database: values.Database | None = key(
        "The URL of a [shared](../how-to/cluster.md) PostgreSQL database, without its password. Default: SQLite."
    )
    lease: values.Lease = key("How long a silent node keeps its runs, in a shared database.", default="15m")
    min_free_disk: values.SizeOrZero = key("With less free space than this, no run starts.", default="2GB")
    max_memory: values.Size | None = key("The memory limit of each run on this node, unless its repo's is lower.")
    notify_env: values.Variable | None = key("The variable that holds Apprise URLs, for notifications.")
    harness: values.AgentHarness | None = key(
        "The harness of the built-in profiles, and of any whose model implies none. Default: the first one installed."
    )
    model_profiles: dict[values.Name, ProfileEntry] = key("Profiles by name.", default={})


class SuiteProfile(ProfileEntry):
    """A profile in the suite's file. That has no schema, so keys that we do not know are ignored: it may know them."""

    model_config = ConfigDict(extra="ignore")


class ProfilesFile(ConfigSection):
    """`~/.autospec/model-profiles.yml` in its nested layout."""

    model_config = ConfigDict(extra="ignore")

    default: values.Name | None = None
    profiles: dict[values.Name, SuiteProfile] = Field(default_factory=dict)
