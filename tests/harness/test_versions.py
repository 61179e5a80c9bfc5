"""Versions that cannot be driven, and harnesses that reject their command line."""

import pytest

from fleet.harness.versions import parse_version, usage_error
from tests.support import agents


def stand_in(fleet, script):
    folder = fleet.root / "stand-ins"
    folder.mkdir(exist_ok=True)
    (folder / "claude").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "claude").chmod(0o755)
    fleet.env["PATH"] = f"{folder}:{fleet.env['PATH']}"


def harness_finding(fleet, code):
    return next(check for check in fleet.json("doctor", code=code)["checks"] if check["subject"] == "harness claude")


@pytest.mark.parametrize(
    ("printed", "version"),
    [
        ("2.1.358 (Claude Code)", (2, 1, 358)),
        ("codex-cli 0.177.3-alpha.2", (0, 177, 3)),
        ("opencode v2.2.5\n", (2, 2, 5)),
        ("Using /opt/node/20.1.0/bin/node\n1.19.5", (1, 19, 5)),
        ("codex-cli 0.0.0", None),
        ("local", None),
    ],
)
def test_the_version_is_read_from_what_the_program_prints(printed, version):
    assert parse_version(printed) == version


@pytest.mark.parametrize(
    "output",
    [
        "Error: the settings file is not valid JSON",
        '{"type":"error","message":"unknown option in the request"}',
        "thread 'main' panicked: unexpected argument count",
    ],
)
def test_other_errors_are_not_taken_for_a_rejected_command_line(output):
    assert usage_error(output) is None


@pytest.mark.parametrize("harness", agents.HARNESSES)
def test_a_harness_that_rejects_a_flag_holds_the_profile_at_once_and_charges_no_task(fleet, harness, model):
    profile = {"harness": harness, "model": "m", "base_url": model.url, "args": ["--no-such-flag"]}
    remote = fleet.with_repo(model_profiles={"p": {**profile, "pass_env": list(agents.PASS_ENV)}})
    names = [fleet.add(remote), fleet.add(remote)]
    fleet.run("run", "--drain")
    (run,) = fleet.runs()
    assert run["outcome"] == "unavailable"
    assert f"{harness} rejected its command line" in run["detail"]
    assert "Correct `args` in the profile p" in run["detail"]
    assert [(hold["scope"], hold["name"]) for hold in fleet.status()["holds"]] == [("profile", "p")]
    assert [fleet.task(name)["attempts"] for name in names] == [0, 0]


def test_a_version_that_is_too_old_fails_doctor_and_is_never_given_a_task(fleet):
    stand_in(fleet, f'[ "$1" = --version ] && echo "1.0.3 (Claude Code)" || touch {fleet.root}/started')
    remote = fleet.with_repo(model_profiles={"p": {"harness": "claude"}}, setup=f"touch {fleet.root}/started")
    name = fleet.add(remote)
    finding = harness_finding(fleet, code=1)
    assert (finding["level"], finding["remedy"]) == ("fail", "Update it.")
    fleet.run("run", "--drain")
    (run,) = fleet.runs()
    assert run["outcome"] == "unavailable"
    assert "claude is version 1.0.3" in run["detail"]
    assert fleet.task(name)["attempts"] == 0
    assert not (fleet.root / "started").exists()


@pytest.mark.parametrize(
    ("printed", "words"), [("9.0.0", "newest that was tested"), ("2.1.7", "lack flags"), ("dev", "printed no version")]
)
def test_doctor_warns_of_a_version_that_may_not_work(fleet, printed, words):
    stand_in(fleet, f"echo {printed}")
    fleet.with_repo(model_profiles={"p": {"harness": "claude"}})
    finding = harness_finding(fleet, code=0)
    assert finding["level"] == "warn"
    assert words in finding["detail"]
