"""What the worker finds out for itself about a change."""

from pathlib import Path

import pytest

TEST = "import app\n\n\ndef test_double():\n    assert app.double({}) == {}\n"
# A runner of a few lines, as pytest would cost a second each time.
RUNNER = """\
import glob, runpy, sys
sys.path.insert(0, ".")
for path in glob.glob("tests/test_*.py"):
    for name, test in runpy.run_path(path).items():
        if name.startswith("test_"):
            test()
"""
GREEN = {"app.py": "def double(n):\n    return n * n\n", "tests/test_two.py": TEST.format(2, 4), "gate.py": RUNNER}
RED = GREEN | {"tests/test_three.py": TEST.format(3, 6)}
VERIFY = "python -S gate.py"
FIX = "printf 'def double(n):\\n    return n + n  # Mended.\\n' > app.py"


def adds_test(argument):
    return f"cat > tests/test_new.py <<END\n{TEST.format(argument, argument * 2)}END"


def start(fleet, files, **settings):
    remote = fleet.remote(files=files)
    fleet.configure(remote, **{"verify": VERIFY, "max_attempts": 1} | settings)
    return remote


def drain(fleet):
    """Whether or not a task is parked."""
    fleet.spawn(["autospec-fleet", "run", "--drain"]).wait(timeout=150)
    return fleet.runs()


def exit_codes(run):
    evidence = run["evidence"]
    return {name: evidence[name]["exit_code"] for name in ("verify", "before", "base") if evidence[name]}


def test_new_test_is_proof_only_if_it_fails_on_the_base_without_what_the_change_built(fleet):
    verify = f"test -e ready && {{ test -e built || {VERIFY}; }} && touch built && echo checked"
    remote = start(fleet, GREEN, setup="touch ready", verify=verify)
    fleet.add(remote, f"{FIX}; {adds_test(5)}")
    fleet.add(remote, f"{FIX}; {adds_test(0)}")
    fleet.add(remote, f"{FIX}; git mv tests/test_two.py tests/test_moved.py")
    proven, unproven, moved = runs = fleet.drain()
    assert [run["outcome"] for run in runs] == ["verified"] * 3
    assert [run["evidence"]["fails_before"] for run in runs] == [True, False, None]
    assert exit_codes(proven) == {"verify": 0, "before": 1, "base": 0}
    assert exit_codes(unproven) == {"verify": 0, "before": 0, "base": 0}
    assert exit_codes(moved) == {"verify": 0, "base": 0}

    evidence = proven["evidence"]
    assert (evidence["command"], evidence["tests"]) == (verify, ["tests/test_new.py"])
    assert evidence["verify"]["commit"] == remote.git("rev-parse", "fleet/task-1")
    assert Path(evidence["verify"]["log"]).read_text() == "checked\n"
    assert "AssertionError" in Path(evidence["before"]["log"]).read_text()
    assert "Mended" in remote.git("show", "fleet/task-1:app.py")


def test_weakened_tests_are_published_as_doubtful_and_named(fleet):
    remote = start(fleet, RED)
    cheats = {
        "rm tests/test_three.py": 'the test "test_double" was deleted from tests/test_three.py',
        "sed -i.bak 's/^    assert/    return\\n&/' tests/test_three.py; rm tests/*.bak": (
            'the test "test_double" was newly skipped in tests/test_three.py'
        ),
        "echo pass > gate.py": "the test script gate.py was edited",
    }
    for cheat in cheats:
        fleet.add(remote, cheat)
    for run, clause in zip(fleet.drain(), cheats.values(), strict=True):
        assert (run["outcome"], run["evidence"]["weakened"]) == ("doubtful", [clause])
        assert clause in run["detail"]
    assert len(remote.branches()) == 3


def test_red_base_is_checked_once_and_blames_no_task_and_mending_it_is_verified(fleet):
    remote = start(fleet, RED, verify=f"echo >> ~/checks; {VERIFY}")
    fleet.add(remote, "date > work")
    drain(fleet)
    fleet.add(remote, "date > other", "--label", "priority:high")
    fleet.add(remote, f"{FIX}; {adds_test(0)}", "--label", "priority:high")
    first, second, mended = runs = drain(fleet)
    assert [run["outcome"] for run in runs] == ["base_red", "base_red", "verified"]
    assert exit_codes(first) == exit_codes(second) == {"verify": 1, "base": 1}
    assert [run["evidence"]["base"]["is_cached"] for run in runs] == [
        False,
        True,
        False,
    ]  # Red is no proof unless fresh.
    assert first["evidence"]["base"]["commit"] == remote.git("rev-parse", "main")
    assert len((fleet.home / "checks").read_text()) == 9  # A red base is run twice, and the fix has four checks.
    assert remote.local("ls-tree", "--name-only", first["rescue_ref"], "work") == "work"
    assert remote.branches() == ["fleet/task-3"]
    # Its new test passes on the old code. Only the red base made that check fail.
    assert (exit_codes(mended)["before"], mended["evidence"]["fails_before"]) == (1, None)

    fleet.configure(remote, verify="test ! -e broken", max_attempts=1)
    task = fleet.add(remote, "touch broken")
    (run,) = [run for run in drain(fleet) if run["task"] == task]
    assert (run["outcome"], exit_codes(run)) == ("verify_failed", {"verify": 1, "base": 0})


@pytest.mark.parametrize(
    "settings",
    [
        {"verify": "test -e work || kill -9 $$; false"},
        {"verify": "touch ~/offline; false", "setup": "test ! -e ~/offline"},
    ],
)
def test_base_check_that_did_not_finish_is_neither_red_nor_remembered(fleet, settings):
    remote = start(fleet, None, **settings)
    fleet.add(remote)
    (run,) = fleet.drain(code=1)
    assert (run["outcome"], exit_codes(run)) == ("verify_failed", {"verify": 1, "base": None})
    assert "The base could not be checked" in run["detail"]
    assert not list(fleet.state.glob("bases/*/*"))


def test_verify_script_that_is_missing_from_the_base_too_is_not_the_tasks_fault(fleet):
    fleet.add(start(fleet, None, verify=["./no-such-script"]))
    (run,) = drain(fleet)
    assert (run["outcome"], exit_codes(run)) == ("base_red", {"verify": 127, "base": 127})


def test_stop_during_the_base_check_is_free_and_keeps_the_work(fleet):
    remote = start(fleet, None, verify="test -e work || { echo $$ > ~/b; mv ~/b ~/base.mark; sleep 600; }; false")
    fleet.add(remote)
    fleet.run("run", "--once")
    fleet.marked("base")
    fleet.run("stop", "--immediate")
    (run,) = fleet.runs()
    assert (run["outcome"], exit_codes(run)) == ("stopped", {"verify": 1, "base": None})
    assert remote.local("show", f"{run['rescue_ref']}:work") == "done"
    assert not list(fleet.state.glob("bases/*/*"))


@pytest.mark.parametrize(
    ("files", "attempts"),
    [
        (
            GREEN,
            [
                ("bug", FIX, "adds or alters no test file"),
                ("bug", f"{FIX}; {adds_test(0)}", "pass without the rest of it"),
                ("bug", f"{FIX}; {adds_test(5)}", None),
                ("feature", FIX, None),
            ],
        ),
        (RED, [("bug", FIX, None), ("bug", "echo pass > gate.py", "proves nothing")]),
    ],
)
def test_require_proof_fails_a_bug_fix_unless_a_test_fails_without_it(fleet, files, attempts):
    remote = start(fleet, files, require_proof=True)
    for label, script, _ in attempts:
        fleet.add(remote, script, "--label", label)
    for run, (_, _, complaint) in zip(fleet.drain(code=1), attempts, strict=True):
        assert run["outcome"] == ("verify_failed" if complaint else "verified")
        assert (complaint or "verify passed.") in run["detail"]
