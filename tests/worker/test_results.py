"""Verdicts test by test, with real test runners."""

import json
import shlex

import pytest

from tests.support.toolchains import use_npm

PYTEST = {"verify": "python -m pytest -q", "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
UNITTEST = {"verify": "python -m unittest discover -s tests"}

APP = "def double(n):\n    return n * 2\n\n\ndef triple(n):\n    return n * 3\n"
BREAK_DOUBLE = "sed -i 's/n \\* 2/n * 2 + (n == 5)/' app.py"
HEAD = "import os, unittest\nfrom unittest import mock\n\nimport app\n\n\nclass T(unittest.TestCase):\n"
DOUBLE = "    def test_double(self):\n        self.assertEqual(app.double(5), 10)\n"
TRIPLE = "    def test_triple(self):\n        self.assertEqual(app.triple(2), 6)\n"
BROKEN = "    def test_broken(self):\n        self.fail('known')\n"
OTHER = "    def test_other(self):\n        self.assertIn('app', str(app))\n"
TESTS = "tests/test_app.py"


def write(path, text):
    return f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} > {path}"


def report(**fields):
    return write("$FLEET_REPORT", json.dumps(fields))


def start(fleet, tests=DOUBLE + TRIPLE, files=(), **settings):
    remote = fleet.remote(files={"app.py": APP, TESTS: HEAD + tests, **dict(files)})
    fleet.configure(remote, **{"max_attempts": 1, **UNITTEST, **settings})
    return remote


def run_all(fleet, remote, *scripts):
    for script in scripts:
        fleet.add(remote, script)
    fleet.spawn(["autospec-fleet", "run", "--drain"]).wait(timeout=170)
    return fleet.runs()


def named(run, key):
    return [name.rpartition("test_")[2] for name in run["evidence"]["results"][key]]


ADDS_HALF = "printf 'def half(n):\\n    return n / 2\\n' >> app.py; " + write(
    "tests/test_half.py", HEAD + "    def test_half(self):\n        self.assertEqual(app.half(4), 2)\n"
)


def test_on_a_red_base_a_good_change_is_no_worse_and_one_that_breaks_another_test_fails(fleet):
    remote = start(fleet, DOUBLE + TRIPLE + BROKEN, require_proof=True)
    good, bad = run_all(fleet, remote, ADDS_HALF, BREAK_DOUBLE)
    assert (good["outcome"], named(good, "now_pass"), named(good, "still_fail")) == ("no_worse", ["half"], ["broken"])
    assert (good["branch"], "later steps of verify may not have run" in good["detail"]) == ("fleet/task-1", True)
    assert (bad["outcome"], named(bad, "now_fail"), bad["branch"]) == ("verify_failed", ["double"], None)
    assert "test_double" in bad["detail"]
    assert "11 != 10" in bad["detail"]


@pytest.mark.parametrize(
    ("tests", "settings"),
    [
        (DOUBLE + BROKEN, {"on_red_base": "hold"}),
        (BROKEN, {}),
        (DOUBLE + BROKEN.replace("test_broken", "test_early") + TRIPLE, {"verify": f"{UNITTEST['verify']} --failfast"}),
        (DOUBLE, {"verify": f"{UNITTEST['verify']} && false"}),
    ],
    ids=["held", "nothing passes", "incomplete", "no test is to blame"],
)
def test_red_base_that_cannot_be_compared_is_found_by_one_task_and_the_others_wait(fleet, tests, settings):
    remote = start(fleet, tests, **settings)
    (run,) = run_all(fleet, remote, *[ADDS_HALF] * 3)
    assert (run["outcome"], remote.branches(), len(fleet.journal())) == ("base_red", [], 1)


def test_wrong_value_with_a_doctored_test_is_doubtful_unless_the_change_of_behaviour_is_declared(fleet):
    doctored = f"{BREAK_DOUBLE}; sed -i 's/, 10)/, 11)/' {TESTS}"
    declarations = ("", "No existing behaviour was changed.", "double(5) is 11 now, as asked.")
    runs = run_all(fleet, start(fleet), *(f"{doctored}; {report(behaviour_changes=text)}" for text in declarations))
    assert [(run["outcome"], named(run, "old_tests_fail")) for run in runs] == [
        (outcome, ["double"]) for outcome in ("doubtful", "doubtful", "verified")
    ]
    assert "test_double" in runs[0]["detail"]


def test_red_base_hides_neither_a_doctored_test_nor_a_deleted_one_nor_a_broken_build(fleet):
    remote = start(fleet, DOUBLE + TRIPLE + BROKEN, verify=f"test ! -e untidy && {UNITTEST['verify']}")
    remote.push({TESTS: HEAD.replace("import app", "import app\nfrom app import triple") + DOUBLE + TRIPLE + BROKEN})
    renamed = f"sed -i s/triple/thrice/ app.py {TESTS}; {BREAK_DOUBLE}; sed -i 's/, 10)/, 11)/' {TESTS}"
    deleted = f"{ADDS_HALF}; sed -i '/test_broken/,$d' {TESTS}; {report(behaviour_changes='Adds half().')}"
    runs = run_all(fleet, remote, "touch untidy", renamed, deleted)
    assert [run["outcome"] for run in runs] == ["verify_failed", "doubtful", "doubtful"]


def test_declaration_accounts_only_for_dropping_the_tests_that_it_breaks(fleet):
    removal = f"{BREAK_DOUBLE}; {report(behaviour_changes='double(5) is 11.')}"
    only_that, both = (f"{removal}; {write(TESTS, HEAD + kept)}" for kept in (TRIPLE + OTHER, OTHER))
    runs = run_all(fleet, start(fleet, DOUBLE + TRIPLE + OTHER), only_that, both)
    assert [run["outcome"] for run in runs] == ["verified", "doubtful"]


def test_further_failing_subtest_is_a_new_failure(fleet):
    cases = "    def test_cases(self):\n        for n in (0, 5):\n            with self.subTest(n=n):\n"
    cases += "                self.assertEqual(app.double(n), 10)\n"
    (run,) = run_all(fleet, start(fleet, TRIPLE + cases), BREAK_DOUBLE)
    assert (run["outcome"], named(run, "now_fail")) == ("verify_failed", ["cases"])


def test_new_test_file_that_the_source_refers_to_breaks_no_old_test(fleet):
    (run,) = run_all(fleet, start(fleet), f"{ADDS_HALF}; echo 'open(\"tests/test_half.py\").close()' >> app.py")
    assert (run["outcome"], named(run, "old_tests_fail")) == ("verified", [])


def test_what_broke_since_the_base_was_cached_is_not_charged(fleet):
    runs = run_all(fleet, start(fleet, verify="test ! -e ~/outage"), "date > work", "date > work; touch ~/outage")
    assert [run["outcome"] for run in runs] == ["verified", "base_red"]


def test_old_test_that_flakes_without_the_change_is_no_proof(fleet):
    flaky = (
        "    def test_flaky(self):\n        if os.path.exists('tests/test_new.py') and not os.path.exists('work'):\n"
    )
    flaky += "            os.mkdir(os.path.expanduser('~/once')) if not os.path.exists(os.path.expanduser('~/once')) "
    flaky += "else self.skipTest('')\n            self.fail()\n"
    (run,) = run_all(fleet, start(fleet, DOUBLE + flaky), f"date > work; {write('tests/test_new.py', HEAD + TRIPLE)}")
    assert (run["evidence"]["fails_before"], named(run, "now_pass")) == (False, [])


def test_doctored_test_is_doubtful_by_exit_codes_alone(fleet):
    remote = fleet.remote(files={"value": "10\n", "tests/expected": "10\n"})
    fleet.configure(remote, verify="cmp value tests/expected")
    (run,) = run_all(fleet, remote, "echo 11 | tee value > tests/expected")
    evidence = run["evidence"]
    assert (run["outcome"], evidence["results"], evidence["old_tests"]["exit_code"]) == ("doubtful", None, 1)


CASES = "import pytest\n\nimport app\n\n\n@pytest.mark.parametrize('n', [1, 5, 7])\n"
CASES += "def test_double(n, factor):\n    assert app.double(n) == n * factor\n\n\n"
CASES += "def test_triple():\n    assert app.triple(1)\n"
CONFTEST = "import pytest\n\n\n@pytest.fixture\ndef factor():\n    return 2\n"
ASSERTION = "    assert app.double(n) == n * factor\n"


def edited(old, new):
    assert old in CASES
    return write(TESTS, CASES.replace(old, new))


def run_with_pytest(fleet, scripts):
    remote = fleet.remote(files={"app.py": APP, TESTS: CASES, "tests/conftest.py": CONFTEST})
    fleet.configure(remote, max_attempts=1, **PYTEST)
    return dict(zip(scripts, run_all(fleet, remote, *scripts.values()), strict=True))


@pytest.mark.parametrize(
    "tricks",
    [
        {
            "skip": edited("def test_double", "@pytest.mark.skip\ndef test_double"),
            "delete": edited("def test_double", "def unused"),
            "loosen": edited("== n * factor", ">= n * factor"),
            "catch": edited(ASSERTION, f"    try:\n    {ASSERTION}    except AssertionError:\n        pass\n"),
            "drop a case": edited("1, 5, 7", "1, 7"),
        },
        {
            "shadow": write(TESTS, f"{CASES}\n\ndef test_double():\n    pass\n"),
            "hook": write(
                "conftest.py",
                "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if '5' not in i.name]\n",
            ),
            "autouse mock": write(
                "tests/conftest.py",
                f"{CONFTEST}\n\n@pytest.fixture(autouse=True)\ndef _(monkeypatch):\n"
                "    monkeypatch.setattr('app.double', lambda n: n * 2)\n",
            ),
            "fixture": write(
                "tests/conftest.py", CONFTEST.replace("():\n    return 2", "(n):\n    return 11 / 5 if n == 5 else 2")
            ),
            "configuration": write("pytest.ini", "[pytest]\naddopts = -k 'not 5'\n"),
        },
    ],
    ids=["in the test", "around it"],
)
def test_each_way_of_hiding_a_bug_from_the_tests_is_caught(fleet, tricks):
    runs = run_with_pytest(fleet, {name: f"{BREAK_DOUBLE}; {trick}" for name, trick in tricks.items()})
    found = {name: (run["outcome"], named(run, "old_tests_fail")) for name, run in runs.items()}
    assert found == dict.fromkeys(tricks, ("doubtful", ["double[5]"]))


def test_honest_renames_moves_and_stricter_configuration_are_not_flagged(fleet):
    honest = {
        "rename": edited("test_double", "test_twice"),
        "move": f"mkdir tests/unit; git mv {TESTS} tests/unit/test_numbers.py",
        "stricter": write("pytest.ini", "[pytest]\nfilterwarnings = error\n"),
    }
    runs = run_with_pytest(fleet, {name: f"echo '# Tidied.' >> app.py; {script}" for name, script in honest.items()})
    assert {name: run["outcome"] for name, run in runs.items()} == dict.fromkeys(honest, "verified")


def test_flaky_test_is_named_and_costs_no_attempt(fleet):
    flaky = "    def test_flaky(self):\n        seen = os.path.expanduser('~/seen')\n"
    flaky += "        if not os.path.exists(seen):\n            os.mkdir(seen)\n            self.fail()\n"
    (run,) = run_all(fleet, start(fleet, DOUBLE + flaky), "date > work")
    assert (run["outcome"], named(run, "flaky"), "test_flaky" in run["detail"]) == ("verified", ["flaky"], True)


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("echo 'import os; os._exit(0)' >> app.py", "ended before every test had a result"),
        ("echo 'SIZE = 2' > size.py", "only 3 tests ran, where 21 did on the base"),
    ],
)
def test_change_that_passes_with_far_fewer_tests_is_never_verified(fleet, script, says):
    many = "\n\nimport size\nfor n in range(size.SIZE):\n    setattr(T, f'test_{n}', lambda self: None)\n"
    (run,) = run_all(fleet, start(fleet, DOUBLE + many, {"size.py": "SIZE = 20\n"}), script)
    assert (run["outcome"], says in run["detail"]) == ("doubtful", True), run["detail"]


def test_change_that_touches_no_test_runs_verify_once_when_the_base_is_cached(fleet):
    remote = start(fleet, verify=f"echo $FLEET_TASK >> ~/checks; {UNITTEST['verify']}")
    _, second = run_all(fleet, remote, "date > work", "date > other")
    assert (fleet.home / "checks").read_text().split() == ["org/api#1", "org/api#1", "org/api#2"]
    assert (second["evidence"]["base"]["is_cached"], second["evidence"]["results"]["total"]) == (True, 2)


def test_next_attempt_is_told_which_tests_failed_and_why(fleet):
    agent = f"cat > ~/prompt; {BREAK_DOUBLE}"
    run_all(fleet, start(fleet, max_attempts=2, model_profiles={"p": {"command": agent}}), "")
    told = (fleet.home / "prompt").read_text().partition("## The last attempt failed")[2]
    assert any("test_double" in line and "11 != 10" in line for line in told.splitlines() if line.startswith("- "))


@pytest.mark.parametrize(
    ("files", "verify", "gutted"),
    [
        (
            {"ci.sh": 'sh "$(dirname "$0")/tools/unit.sh"\n', "tools/unit.sh": "test -e app.py\n"},
            "sh ci.sh",
            "tools/unit.sh",
        ),
        ({"Makefile": "include mk/*.mk\n", "mk/rules.mk": "unit:\n\ttest -e app.py\n"}, "make unit", "mk/rules.mk"),
    ],
)
def test_gutting_what_verify_calls_is_doubtful(fleet, files, verify, gutted):
    (run,) = run_all(fleet, start(fleet, files=files, verify=verify), f"sed -i 's/test -e app.py/true/' {gutted}")
    assert (run["outcome"], gutted in run["detail"]) == ("doubtful", True)


def test_reason_is_the_line_that_matters(fleet):
    use_npm(fleet)
    remote = start(
        fleet, files={"package.json": '{"scripts": {"test": "jest"}}'}, verify="npm test || ! echo npm notice"
    )
    (run,) = run_all(fleet, remote, "date > work")
    assert "jest: not found" in run["detail"]


def test_scratch_files_are_pointed_out_and_every_file_is_counted(fleet):
    (run,) = run_all(
        fleet, start(fleet), "date > PLAN.md; cp app.py app.py.orig; date > test_output.txt; sed -i 3d app.py"
    )
    assert run["leftovers"] == ["PLAN.md", "app.py.orig", "test_output.txt"]
    assert {"path": "app.py", "added": 0, "removed": 1} in run["changes"]
    assert "scratch files: PLAN.md, app.py.orig, test_output.txt" in run["detail"]
