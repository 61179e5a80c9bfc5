"""Whatever the edits, attributes and git settings, a verdict is what a stranger's clone would give."""

import subprocess
from collections import Counter

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support.fleet import Fleet
from tests.support.toolchains import GITS, configure_git, independent_clone, use_git

# Committed before any attribute, as in a repo that adopted them late.
FILES = {"unix.txt": "a\nb\n", "dos.txt": "a\r\nb\r\n", "mixed.bat": "a\r\nb\n", "src/id.c": "$Id$\n", "d.bin": "1\n"}
PATHS = [*FILES, "new.txt", "src/new.sql", "out.log"]
ATTRIBUTES = [
    *("* text=auto", "*.txt text eol=crlf", "*.txt text eol=lf", "*.bat text eol=crlf", "* -text", "*.c ident"),
    *("*.bin filter=lfs -text", "*.bin binary", "src export-ignore", "*.txt diff=none -merge"),
]
SETTINGS = {
    "core.autocrlf": ["true", "input"],
    "core.eol": ["crlf"],
    "core.safecrlf": ["true"],
    "core.symlinks": ["false"],
    "core.fileMode": ["false"],
    "core.ignoreCase": ["true"],
    "core.ignoreStat": ["true"],
    "core.excludesFile": ["~/ignore"],
    "core.attributesFile": ["~/attributes"],
    "core.hooksPath": ["~/template/hooks"],
    "init.templateDir": ["~/template"],
    "init.defaultRefFormat": ["reftable"],
    "clone.defaultRemoteName": ["upstream"],
    "status.showUntrackedFiles": ["no"],
    "feature.manyFiles": ["true"],
    "diff.renames": ["copies"],
    "color.ui": ["always"],
    "log.showSignature": ["true"],
    "submodule.recurse": ["true"],
    "i18n.commitEncoding": ["ISO-8859-1"],
    "safe.bareRepository": ["explicit"],
}
EDITS = [
    *(r"printf 'c\n' >> {}", r"printf 'c\r\n' >> {}", "rm -f {}", "echo x >> {0}; chmod +x {0}"),
    *("rm -f {0}; ln -s elsewhere {0}", "echo x >> {0}; git update-index --assume-unchanged {0}"),
]
ENDINGS = ["true", "git add -A", "git add -A && git commit -qm Mine", "git checkout -q --detach"]
IDLE = ["true", "touch * src/*", "git add -A; git commit -qm Nothing", "git stash -qu; git stash pop", "git gc -q"]

# The agent writes down how its files are, and `verify` demands just that. So it passes only where they came through.
DESCRIBE = 'for f; do [ -L $f ] && readlink $f; [ -x $f ] && echo runs; [ -f $f ] && cksum $f; echo "$f"; done\n'
VERIFY = "test ! -e edited || sh describe $(tr -d '\\r' < edited) | cksum | cut -d' ' -f1 | grep -qf - expected"

changes = st.tuples(
    st.dictionaries(st.sampled_from(PATHS), st.sampled_from(EDITS), min_size=1, max_size=3), st.sampled_from(ENDINGS)
)
user_settings = st.fixed_dictionaries({}, optional={key: st.sampled_from(values) for key, values in SETTINGS.items()})


def make_repo(fleet, attributes):
    remote = fleet.remote(files=FILES | {".gitignore": "*.log\n", "describe": DESCRIBE})
    (remote.clone / ".gitattributes").write_text("".join(f"{line}\n" for line in attributes))
    fleet.git(remote.clone, "add", ".gitattributes")
    fleet.git(remote.clone, "commit", "-qm", "Add attributes")
    fleet.git(remote.clone, "push", "-q", "origin", "main")
    return remote


def give_the_user(fleet, git_settings):
    (fleet.home / "ignore").write_text("*.sql\nexpected\n")
    (fleet.home / "attributes").write_text("* text eol=crlf\n")
    (hooks := fleet.home / "template" / "hooks").mkdir(parents=True)
    (hooks / "pre-commit").write_text("#!/bin/sh\nexit 1\n")
    (hooks / "pre-commit").chmod(0o755)
    configure_git(fleet, git_settings)


def script_for(edits, ending):
    paths = " ".join(edits)
    record = f"echo {paths} > edited; sh describe {paths} | cksum > expected"
    return "\n".join([*(edit.format(path) for path, edit in edits.items()), record, ending, "true"])


def test_verdict_is_that_of_an_independent_clone_and_an_idle_agent_changes_nothing(tmp_path_factory):
    seen = Counter()

    @settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(
        git=st.sampled_from(GITS),
        attributes=st.lists(st.sampled_from(ATTRIBUTES), max_size=4, unique=True),
        git_settings=user_settings,
        tasks=st.lists(changes, min_size=2, max_size=2),
        idle=st.sampled_from(IDLE),
    )
    def check(git, attributes, git_settings, tasks, idle):
        with Fleet(tmp_path_factory.mktemp("example")) as fleet:
            use_git(fleet, git)
            remote = make_repo(fleet, attributes)
            give_the_user(fleet, git_settings)
            fleet.configure(remote, verify=VERIFY, max_attempts=1)
            for script in (*(script_for(*task) for task in tasks), f"{idle}; true"):
                fleet.add(remote, script)
            *runs, idle_run = fleet.drain(code=1)
            assert idle_run["outcome"] == "no_change", idle_run["detail"]
            for run, (edits, _) in zip(runs, tasks, strict=True):
                where = (remote.path, run["branch"]) if run["branch"] else (remote.checkout, run["rescue_ref"])
                clone, env = independent_clone(fleet, *where)
                passes = subprocess.run(["sh", "-c", VERIFY], cwd=clone, env=env).returncode == 0
                assert run["outcome"] == ("verified" if passes else "verify_failed"), run["detail"]
                listed = remote.local("diff-tree", "-r", "--name-only", run["base_commit"], run["commit"])
                assert {"edited", "expected"} <= set(listed.split()) <= {*edits, "edited", "expected"}
                seen[run["outcome"]] += 1

    check()
    assert seen.keys() == {"verified", "verify_failed"}
