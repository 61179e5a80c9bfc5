import pytest

from tests.support.runners import TOOLS

LIBRARY = """
    /// ```
    /// assert_eq!(shop::total(), 2);
    /// ```
    pub fn total() -> u8 { 2 }
    #[test] fn passes() {}
    #[test] fn fails() { println!("test inner ... ok"); assert_eq!(total(), 3) }
    #[test] #[ignore = "later"] fn skipped() {}
    #[test] #[should_panic] fn panics() { panic!() }
"""


@pytest.fixture
def project(project):
    project.use("rust", "cargo", "rustc", "rustdoc", folder=TOOLS / "rust" / "bin")
    project.env["CARGO_NET_OFFLINE"] = "true"
    project.write({"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'})
    return project


def test_cargo_gives_each_verdict(project):
    project.write({"src/lib.rs": LIBRARY})
    report = project.check("cargo test --no-fail-fast --color always")
    assert report.verdicts == {
        "shop src/lib.rs::passes": "passed",
        "shop src/lib.rs::fails": "failed",
        "shop src/lib.rs::skipped": "skipped",
        "shop src/lib.rs::panics": "passed",
        "shop doctests::src/lib.rs - total": "passed",
    }
    assert report.is_complete
    assert "left: 2 right: 3" in report.messages["shop src/lib.rs::fails"]

    assert not project.collect("cargo test").is_complete
    assert "hides the results" in project.collect("cargo test -q")


def test_a_file_that_does_not_compile_fails(project):
    project.write({"src/lib.rs": "pub fn total() { absent() }"})
    report = project.check("cargo test")
    assert (report.verdicts, report.is_complete) == ({"src/lib.rs": "failed"}, False)
    assert "absent" in report.messages["src/lib.rs"]


def test_a_test_that_ends_the_process_leaves_the_report_incomplete(project):
    project.write({"src/lib.rs": "#[test] fn leaves() { std::process::exit(0) }"})
    assert not project.check("cargo test").is_complete
