"""Runs that end before their harness is started, and whom that holds up. A stand-in names the harness's version."""

import pytest

from tests.support.fake_ollama import answering, ollama_with


@pytest.fixture(autouse=True)
def _opencode(fleet):
    (folder := fleet.root / "stand-ins").mkdir()
    (folder / "opencode").write_text('#!/bin/sh\n[ "$1" = --version ] && echo 2.2.5\n')
    (folder / "opencode").chmod(0o755)
    fleet.env["PATH"] = f"{folder}:{fleet.env['PATH']}"


def test_missing_routed_command_fails_only_its_tasks_and_names_the_remedy(fleet):
    profiles, routing = {"p": {"harness": "opencode"}}, {"commands": {"debug": "/mend"}}
    remote = fleet.with_repo(model_profiles=profiles, routing=routing, max_attempts=1)
    for _ in range(3):  # So many crashes in a row would hold the profile.
        fleet.add(remote, "Mend it.", "--label", "bug")

    runs = fleet.drain(code=1)

    assert ([run["outcome"] for run in runs], fleet.status()["holds"]) == (["agent_failed"] * 3, [])
    assert all(words in runs[0]["detail"] for words in ("command/mend.md", "`routing.commands`"))


def test_suites_skill_that_would_be_cut_fails_doctor_and_holds_the_suite(fleet):
    (skill := fleet.home / ".config/opencode/agent/autospec-run.md").parent.mkdir(parents=True)
    skill.write_text("Never merge a red pull request. " * 2000)
    (queue := fleet.root / "queue").write_text("""#!/bin/sh\necho '{"batch":[{"number":1}]}'\n""")
    queue.chmod(0o755)
    with answering(ollama_with(16_384)) as (url, _):
        profile = {"harness": "opencode", "model": "ollama/m", "base_url": url}
        fleet.with_repo(worker="autospec-run", model_profiles={"p": profile})
        fleet.run("run", "--drain", "--queue-bin", queue)
        checks = fleet.json("doctor", code=1)["checks"]

    [hold], [check] = fleet.status()["holds"], [each for each in checks if each["subject"] == "server of profile p"]
    assert (fleet.outcomes(), hold["scope"], check["level"]) == (["unavailable"], "profile", "fail")
    assert all("with the /autospec-run skill" in each["detail"] for each in (hold, check))
