import re
import sys

import pytest

from fleet.model.test_report import TestReport

PASSING = "def test_a(): pass\n"
MIXED = """
    import pytest, unittest
    def test_passes(): pass
    def test_fails(): assert 1 + 1 == 3
    @pytest.mark.skip
    def test_skipped(): pass
    @pytest.mark.xfail
    def test_expected(): assert False
    @pytest.mark.parametrize("path", [1], ids=[__file__])
    def test_path(path): pass
    @pytest.fixture
    def untidy():
        yield
        raise OSError("left a mess")
    def test_teardown(untidy): pass
    class TestParts(unittest.TestCase):
        def test_parts(self):
            for number in (0, 1):
                with self.subTest(number=number):
                    self.assertTrue(number)
"""
CASES = """
    import unittest
    class Cart(unittest.TestCase):
        def test_fails(self): self.assertEqual(2, 3)
        def test_passes(self): pass
        @unittest.skip("later")
        def test_skipped(self): pass
        @unittest.expectedFailure
        def test_expected(self): self.fail()
        def test_parts(self):
            for number in (0, 1):
                with self.subTest(number=number):
                    self.assertTrue(number)
    if __name__ == "__main__":
        unittest.main()
"""


def without_times(output):
    return re.sub(r"\d+\.\d+s|0x[0-9a-f]+", "", output)


@pytest.mark.parametrize("verify", ["pytest --junitxml=own.xml", "pytest -p xdist.plugin -n2 -q"])
def test_pytest_gives_each_verdict(project, verify):
    project.write({"tests/test_cart.py": MIXED})
    report = project.check(verify)
    assert {name.removeprefix("tests/test_cart.py::"): verdict for name, verdict in report.verdicts.items()} == {
        "test_passes": "passed",
        "test_fails": "failed",
        "test_skipped": "skipped",
        "test_expected": "skipped",
        "test_path[tests/test_cart.py]": "passed",
        "test_teardown": "failed",
        "TestParts::test_parts": "failed",
    }
    assert report.is_complete
    assert report.messages["tests/test_cart.py::test_fails"] == "assert (1 + 1) == 3"
    if "junitxml" in verify:
        assert without_times(project.output) == without_times(project.plain_output)


@pytest.mark.parametrize(
    ("verify", "files"),
    [
        ("python -W error -X dev -m pytest -W error -p no:cacheprovider -p no:junitxml", {}),
        ("pytest --version && pytest --collect-only && pytest", {}),
        ("make", {"Makefile": "all:\n\tpytest\n"}),
        ("PYTHONPATH=src pytest", {}),
        (f"PYTHONPATH=src {sys.executable} -m pytest", {"conftest.py": "import cart"}),
        (f'true && export A=1 PYTHONPATH="$PWD/src"; {sys.executable} -m pytest', {"conftest.py": "import cart"}),
        ("""test "$(echo 'a; PYTHONPATH=b' | wc -c)" -eq 16 && echo '; PYTHONPATH=b' | grep -q H=b && pytest""", {}),
        ("make", {"Makefile": "export PYTHONPATH ?= src\nall:\n\tpython -c 'import cart'\n\tpytest\n"}),
        ("PYTHONPATH=$PYTHONPATH:src pytest -p at_the_top", {"at_the_top.py": ""}),
    ],
)
def test_pytest_is_found_however_it_is_started(project, verify, files):
    project.write({"tests/test_a.py": PASSING, "src/cart.py": ""} | files)
    assert project.check(verify) == TestReport({"tests/test_a.py::test_a": "passed"})
    assert project.status == 0


@pytest.mark.parametrize(
    "verify",
    [
        'PYTHONPATH="" {python} -P -c "import at_the_top"',
        'PYTHONPATH=$UNSET {python} -P -c "import at_the_top"',
        'export PYTHONPATH=src; ! grep -r TODO "$PYTHONPATH"',
        "PYTHONPATH=src sh check.sh",
    ],
)
def test_verify_that_sets_pythonpath_fails_as_it_does_by_hand(project, verify):
    project.write({"at_the_top.py": "", "src/cart.py": "# TODO"})
    project.write({"check.sh": '! grep -r TODO "$PYTHONPATH"'})
    project.check(verify.format(python=sys.executable))
    assert project.status == 1


def test_tox_keeps_its_own_variables(project):
    ini = f"""
        [testenv]
        skip_install = true
        passenv = WANTED, PYTEST_*
        setenv = PYTHONPATH = src
        allowlist_externals = *
        commands = {project.env["PATH"].split(":")[1]}/pytest
    """
    test = "import os, cart\ndef test_a(): assert os.environ['WANTED'] and os.environ['PYTHONPATH'] == 'src'"
    project.write({"tox.ini": ini, "test_a.py": test, "src/cart.py": ""})
    project.env |= {"WANTED": "yes", "VIRTUALENV_NO_SEED": "1", "VIRTUALENV_NO_PERIODIC_UPDATE": "1"}
    assert project.check("tox -e py") == TestReport({"test_a.py::test_a": "passed"})


def test_two_runs_in_one_command_are_both_kept(project):
    project.write({"one/test_a.py": PASSING, "two/test_a.py": "def test_a(): assert False"})
    report = project.check("(cd one && pytest) && cd two && pytest")
    assert report.verdicts == {"one/test_a.py::test_a": "passed", "two/test_a.py::test_a": "failed"}


def test_a_test_that_pytest_retried_has_passed(project):
    project.write({"test_a.py": "tries = []\ndef test_a():\n tries.append(1)\n assert len(tries) > 1"})
    assert project.check("pytest -p pytest_rerunfailures --reruns 1") == TestReport({"test_a.py::test_a": "passed"})


@pytest.mark.parametrize("runner", ["pytest", "python -m unittest"])
def test_runners_that_a_test_starts_are_left_alone(project, runner):
    outer = """
        import os, subprocess, sys, unittest, pytest
        class Outer(unittest.TestCase):
            def test_inner(self):
                assert not {"PYTHONPATH", "NODE_OPTIONS"} & set(os.environ)
                assert "scratch space" not in repr([sys.path, os.environ])
                assert subprocess.call([sys.executable, "inner.py"]) == 1
                assert pytest.main(["inner.py"]) == 1
                assert not unittest.main("inner", argv=["inner"], exit=False).result.wasSuccessful()
    """
    project.write({"test_outer.py": outer, "inner.py": CASES})
    report = project.check(runner)
    assert (list(report.verdicts.values()), report.is_complete) == (["passed"], True)


@pytest.mark.parametrize(
    ("verify", "files", "verdicts"),
    [
        ("pytest -x", {"test_a.py": "def test_a(): assert 0\ndef test_b(): pass"}, {"test_a.py::test_a": "failed"}),
        ("pytest", {"test_a.py": "import os\ndef test_a(): os._exit(0)"}, {}),
        ("pytest", {"test_a.py": "import absent", "test_b.py": PASSING}, {"test_a.py": "failed"}),
        ("pytest", {"conftest.py": "import absent"}, {"conftest.py": "failed"}),
        ("python -m unittest", {"test_a.py": "import absent"}, {"test_a": "failed"}),
        ("python -m unittest test_a", {"test_a.py": "def"}, {"test_a.py": "failed"}),
        ("python -m unittest", {"test_a.py": "import os; os._exit(0)"}, {}),
        ("python -m unittest -f -k fails -k passes", {"test_a.py": CASES}, {"test_a.Cart.test_fails": "failed"}),
    ],
)
def test_a_run_that_stops_early_is_incomplete(project, verify, files, verdicts):
    project.write(files)
    report = project.check(verify)
    assert (report.verdicts, report.is_complete) == (verdicts, False)
    assert report.messages.keys() == verdicts.keys()


@pytest.mark.parametrize("verify", ["pytest", "python -m unittest"])
def test_a_run_without_tests_is_complete(project, verify):
    assert project.check(verify) == TestReport()


@pytest.mark.parametrize("verify", ["python -W error -m unittest", "python test_cart.py"])
def test_unittest_gives_each_verdict(project, verify):
    project.write({"test_cart.py": CASES})
    report = project.check(verify)
    assert {name.removeprefix("test_cart.Cart.test_"): verdict for name, verdict in report.verdicts.items()} == {
        "fails": "failed",
        "passes": "passed",
        "skipped": "skipped",
        "expected": "skipped",
        "parts": "failed",
    }
    assert report.is_complete
    assert report.messages["test_cart.Cart.test_fails"] == "AssertionError: 2 != 3"
    assert without_times(project.output) == without_times(project.plain_output)


def test_an_existing_sitecustomize_still_runs(project):
    project.write({"site/sitecustomize.py": "MARK = 1", "test_a.py": f"from sitecustomize import MARK\n{PASSING}"})
    project.env["PYTHONPATH"] = str(project.clone / "site")
    assert project.check("pytest") == TestReport({"test_a.py::test_a": "passed"})


def test_an_isolated_interpreter_gives_no_report(project):
    inner = "import subprocess, sys\ndef test_a(): subprocess.call([sys.executable, 'inner.py'])"
    project.write({"test_a.py": inner, "inner.py": CASES})
    assert "`test_reports`" in project.check("python -I -m pytest")
