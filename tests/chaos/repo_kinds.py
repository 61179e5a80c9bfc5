"""The kinds of repo in a chaos run. Each has something that a fleet can get wrong."""

from dataclasses import dataclass, field

FILES = {
    "README": "hello\n",
    ".gitignore": "installed\ngenerated\n",
    "requirements/left-pad": "1.0\n",
    "imports/left-pad": "",
    **{f"notes-{number}": "Notes\n" for number in range(8)},
}
"""The project that every repo starts from. `setup` installs its requirements, and `verify` needs each import."""
SETUP = "mkdir -p installed && cp -R requirements/. installed"
VERIFY = 'test ! -e broken -o -e generated && for name in imports/*; do test -e "installed/${name#*/}" || exit; done'

MAX_USD = 2
DAILY_USD_PER_TASK = 0.5
"""An agent that reports no cost counts for $1 a run, so the budget is spent before the tasks are done."""


@dataclass(frozen=True)
class RepoKind:
    name: str
    is_on_forge: bool = False
    settings: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    history: str = ""
    """A script that adds to the first commit, in a person's clone."""
    prepare: str = ":"
    """What each agent does first."""
    edit: str = ":"
    """What each agent does beside its usual work."""
    mistake: str = "touch broken"
    """What an agent does whose change must never be published."""
    bad_behaviour: str = "wrong"
    """How an agent fails here: see `agent.sh`."""
    expect: str = ":"
    """A command that must pass in a fresh clone of each commit that the fleet pushed."""


_CACHED = {"setup_inputs": ["requirements/"]}
_SANDBOXED = {"sandbox": True}
_PERSON_PUSHES = """git --git-dir "$(git remote get-url origin)" fast-import --quiet --date-format=now <<END
commit refs/heads/main
committer person <person@localhost> now
data 11
By a person
from refs/heads/main^0
M 644 inline news-$FLEET_RUN_ID
data 0
END
"""
"""A step of the agent that stands in for a person who pushes to the base just then."""

KINDS = (
    RepoKind("reviewed", is_on_forge=True, settings={"parallel_tasks": 2, **_CACHED}),
    RepoKind("suite", settings={"worker": "autospec-run"}),
    RepoKind("budgeted", settings={"profile": "metered"}),
    RepoKind(
        "dependencies",
        settings={"parallel_tasks": 2, **_CACHED, **_SANDBOXED},
        edit='mkdir -p requirements && echo 1.0 > "requirements/$FLEET_RUN_ID" && touch "imports/$FLEET_RUN_ID"',
        mistake="rm -f requirements/left-pad",
    ),
    RepoKind("reviewed-sandboxed", is_on_forge=True, settings={"sign_off": True, **_SANDBOXED}),
    RepoKind("ignored-output", settings={"max_usd": MAX_USD}, mistake="touch broken generated"),
    RepoKind(
        "lfs",
        history="git lfs install --local && git lfs track '*.bin' && echo first > model.bin",
        edit='echo "$FLEET_RUN_ID" >> model.bin',
        expect='test "$(head -1 model.bin)" = first && test "$(wc -l < model.bin)" -gt 1',
    ),
    RepoKind(
        "sparse",
        settings=_SANDBOXED,
        files={"web/page": "", "api/code": ""},
        prepare="git sparse-checkout set web imports requirements",
    ),
    RepoKind(
        "crlf",
        files={"run.bat": "one\r\ntwo\r\n"},
        history="echo '*.bat text eol=crlf' > .gitattributes && git update-index --assume-unchanged run.bat",
        bad_behaviour="idle",
    ),
    RepoKind("pulled", prepare=f"{_PERSON_PUSHES} git pull -q --no-rebase --no-edit origin main", bad_behaviour="idle"),
    RepoKind(
        "submodule",
        history="git submodule add ../library.git library && git -C library checkout -q HEAD^",
        edit="git submodule update -q --init && git -C library checkout -q origin/main",
        expect="git submodule update -q --init && test -e library/newer",
    ),
    RepoKind(
        "inner-worktree",
        settings={"stall_timeout": "20s"},
        edit="git worktree add -q --detach .claude/worktrees/fix",
        bad_behaviour="stuck",
        expect="test ! -e .claude",
    ),
    RepoKind(
        "toolchain",
        settings={"verify": f'test -n "$JAVA_HOME" && case $PWD in */.*) exit 1;; esac && {VERIFY}', **_CACHED},
    ),
    RepoKind("branch-in-the-way", history="git push -q origin HEAD:refs/heads/fleet"),
    RepoKind(
        "secrets",
        mistake='echo "DATABASE_URL=postgres://app:Zq8$FLEET_RUN_ID@db.acme.io/app" > .env',
        bad_behaviour="leaky",
        expect="test ! -e .env",
    ),
)
"""A run with few repos takes the first ones."""
