import pytest

from fleet.model.test_report import TestReport
from tests.support.runners import TOOLS

COMMANDS = {"node": "node --test", "jest": "jest", "mocha": "mocha '*.test.js'", "vitest": "vitest run --globals"}
MIXED = """
    const assert = require("assert");
    describe("cart", () => {
      it("passes", () => {});
      it("fails", () => assert.ok(false, "the total is wrong"));
      it.skip("is skipped", () => {});
      it("sees no hook", () => assert.strictEqual(process.env.NODE_OPTIONS, "--no-deprecation"));
    });
"""
VERDICTS = {
    "a.test.js::cart > passes": "passed",
    "a.test.js::cart > fails": "failed",
    "a.test.js::cart > is skipped": "skipped",
    "a.test.js::cart > sees no hook": "passed",
}
NODE_GLOBALS = 'const { describe, it } = require("node:test");\n'


@pytest.fixture
def project(project):
    project.use("npm", "node")
    project.use("js-runners", "jest", "mocha", "vitest", folder=TOOLS / "js-runners" / "node_modules" / ".bin")
    project.write({"package.json": '{"jest": {"transform": {}, "watchman": false, "cacheDirectory": "../cache"}}'})
    project.env["NODE_OPTIONS"] = "--no-deprecation"
    return project


def write_tests(project, runner, **files):
    project.write({f"{name}.test.js": NODE_GLOBALS * (runner == "node") + text for name, text in files.items()})


@pytest.mark.parametrize(
    ("runner", "options"),
    [
        ("node", ""),
        ("node", "--test-reporter=dot"),
        ("jest", "--json --outputFile=own.json"),
        ("mocha", "--reporter dot --no-warnings"),
        ("mocha", "--parallel --jobs 2"),
        ("vitest", "--reporter=junit"),
    ],
)
def test_each_verdict_is_given_beside_the_commands_own_reporter(project, runner, options):
    write_tests(project, runner, a=MIXED)
    report = project.check(f"{COMMANDS[runner]} {options}")
    assert report.verdicts == VERDICTS
    assert report.is_complete
    assert "the total is wrong" in "".join(report.messages.values())
    assert len(project.output.splitlines()) == len(project.plain_output.splitlines())


@pytest.mark.parametrize("runner", COMMANDS)
def test_a_file_that_cannot_load_fails(project, runner):
    write_tests(project, runner, a='throw new Error("no database");')
    report = project.collect(COMMANDS[runner])
    assert (report.verdicts, report.is_complete, project.status) == ({"a.test.js": "failed"}, False, 1)
    assert "no database" in report.messages["a.test.js"]


@pytest.mark.parametrize("runner", ["node", "jest", "mocha"])
def test_a_test_that_ends_the_process_leaves_the_report_incomplete(project, runner):
    write_tests(project, runner, a='it("leaves", () => process.exit(0)); it("fails", () => { throw 1; });')
    assert not project.collect(COMMANDS[runner]).is_complete
    assert project.status == 0


@pytest.mark.parametrize("runner", ["jest", "mocha", "vitest"])
def test_a_retried_test_has_passed_and_bailing_is_incomplete(project, runner):
    retried = 'let tries = 0; it("retried", () => { if (!tries++) throw new Error(); });'
    write_tests(
        project, runner, a=("jest.retryTimes(1);" if runner == "jest" else "") + retried + MIXED, b="it.skip('b')"
    )
    options = {"jest": "-i --bail", "mocha": "--retries 1 --bail", "vitest": "--retry 1 --bail 1 --maxWorkers 1"}
    report = project.collect(f"{COMMANDS[runner]} {options[runner]}")
    assert (report.verdicts["a.test.js::retried"], report.is_complete) == ("passed", False)


def test_a_failed_subtest_fails_its_test(project):
    write_tests(project, "node", a='it("whole", (t) => t.test("part", () => { throw 1; })); it.todo("x", () => y);')
    verdicts = {"a.test.js::whole": "failed", "a.test.js::whole > part": "failed", "a.test.js::x": "skipped"}
    assert project.check("node --test").verdicts == verdicts


def test_a_command_may_replace_node_options(project):
    write_tests(project, "mocha", a='it("passes", () => {});')
    assert project.check("NODE_OPTIONS=--no-warnings mocha a.test.js") == TestReport({"a.test.js::passes": "passed"})


@pytest.mark.parametrize("verify", ["node --test", "jest --passWithNoTests"])
def test_a_run_without_tests_is_complete(project, verify):
    assert project.collect(verify) == TestReport()


def test_a_runner_that_was_not_asked_for_tests_gives_no_report(project):
    assert "no test runner" in project.check("node -e 0 && mocha --version && vitest --version")
