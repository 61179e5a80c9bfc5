import pytest

from tests.support.runners import TOOLS

HEAD = 'package cart\nimport "testing"\n'
MIXED = """
    func TestPasses(t *testing.T) { t.Parallel() }
    func TestFails(t *testing.T) { t.Parallel(); t.Log("adding"); t.Error("got 2, want 3") }
    func TestSkipped(t *testing.T) { t.Skip() }
    func TestParts(t *testing.T) { t.Run("one", func(t *testing.T) { t.Fail() }) }
"""


@pytest.fixture
def project(project):
    project.use("go", "go", folder=TOOLS / "go" / "bin")
    # The cache is the one that the installer filled, since compiling the standard library takes long.
    project.env |= {"GOCACHE": str(TOOLS / "go" / "cache"), "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    project.env |= {"CGO_ENABLED": "0"}
    project.write({"go.mod": "module shop\ngo 1.21\n"})
    return project


@pytest.mark.parametrize("verify", ["go test ./...", "go test -json ./... >own.json"])
def test_go_gives_each_verdict(project, verify):
    project.write({"cart/a_test.go": HEAD + MIXED})
    report = project.check(verify)
    assert report.verdicts == {
        "cart::TestPasses": "passed",
        "cart::TestFails": "failed",
        "cart::TestSkipped": "skipped",
        "cart::TestParts": "failed",
        "cart::TestParts/one": "failed",
    }
    assert report.is_complete
    assert report.messages["cart::TestFails"].endswith("got 2, want 3")
    assert "=== RUN" not in project.output
    assert ("got 2, want 3" in project.output) == ("got 2, want 3" in project.plain_output)


def test_go_vet_still_fails(project):
    project.write({"a.go": "package cart\nfunc F(a int) { a = a }\n"})
    assert "no test runner" in project.check("go vet ./...")
    assert project.status == 1


def test_results_are_not_taken_from_the_cache_and_the_users_flags_hold(project):
    test = 'import "os"\nfunc TestA(t *testing.T) { if os.Getenv("GOFLAGS") != "-tags=on" { t.Fail() } }'
    project.write({"a_test.go": f"//go:build on\n\n{HEAD}{test}"})
    project.env["GOFLAGS"] = "-tags=on"
    for report in (project.check("go test ./..."), project.collect("go test ./...")):
        assert (report.verdicts, report.is_complete) == ({"TestA": "passed"}, True)


@pytest.mark.parametrize(
    ("source", "name", "why"),
    [
        ('func TestA(t *testing.T) { panic("no cart") }\nfunc TestB(t *testing.T) {}', "TestA", "panic: no cart"),
        ("func TestA(t *testing.T) { absent() }", "shop", "undefined: absent"),
    ],
)
def test_a_panic_or_a_broken_build_is_incomplete(project, source, name, why):
    project.write({"a_test.go": HEAD + source})
    report = project.check("go test ./...")
    assert (report.verdicts, report.is_complete) == ({name: "failed"}, False)
    assert why in report.messages[name]


def test_tests_that_ask_whether_they_are_verbose_are_left_alone(project):
    project.write({"a_test.go": HEAD + "func TestA(t *testing.T) { if testing.Verbose() { t.Fail() } }"})
    assert "verbose" in project.check("go test ./...")
