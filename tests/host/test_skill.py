import os
import re
import sys

import pytest
import yaml

from fleet.cli.main import COMMANDS
from fleet.host.skill import skill_text, with_digest

CLAUDE = ".claude/skills/autospec-fleet/SKILL.md"
CODEX = ".codex/skills/autospec-fleet/SKILL.md"
OPENCODE = ".config/opencode/command/autospec-fleet.md"


def files(fleet):
    return {str(path.relative_to(fleet.home)): path.read_bytes() for path in fleet.home.rglob("*") if path.is_file()}


def place(fleet, name):
    path = fleet.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def test_install_is_repeatable_and_uninstall_leaves_nothing(fleet):
    said = fleet.run("skill", "install").stdout
    assert files(fleet) == dict.fromkeys([CLAUDE, CODEX, OPENCODE], skill_text())
    assert all(f"{fleet.home / name}: installed" in said for name in files(fleet))
    assert fleet.run("skill", "install", "--config", "absent.yml").stdout.count("up to date") == 3
    assert len(files(fleet)) == 3

    fleet.run("skill", "uninstall", "--config", "absent.yml")
    assert files(fleet) == {}
    assert not (fleet.home / CLAUDE).parent.exists()
    assert "not installed" in fleet.run("skill", "uninstall").stdout
    assert list(fleet.folder.iterdir()) == []


def test_the_skill_has_what_every_harness_needs():
    text = skill_text().decode()
    header = yaml.safe_load(text.split("---\n")[1])
    assert header.keys() == {"name", "description"}
    assert header["name"] == "autospec-fleet"
    # A harness fills in every placeholder, runs !`commands` and attaches @files.
    assert re.findall(r"\$\w+|!`|@\w", text) == ["$ARGUMENTS"]
    assert set(re.findall(r"autospec-fleet '?([a-z]+)[`']", text)) <= set(COMMANDS)


def test_one_harness_can_be_chosen(fleet):
    fleet.run("skill", "install", "--harness", "claude")
    fleet.run("skill", "uninstall", "--harness", "opencode")  # Which also reads Claude Code's copy.
    assert list(files(fleet)) == [CLAUDE]
    assert "claude" in fleet.run("skill", "install", "--harness", "command", code=2).stderr


def test_a_moved_settings_folder_is_followed(fleet):
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "OPENCODE_CONFIG_DIR"):
        fleet.env[variable] = str(fleet.home / variable)
    fleet.run("skill", "install")
    assert {name.split("/")[0] for name in files(fleet)} == {"CLAUDE_CONFIG_DIR", "CODEX_HOME", "OPENCODE_CONFIG_DIR"}


def test_dry_runs_change_nothing(fleet):
    place(fleet, CLAUDE).write_text("theirs")
    assert "would be kept as" in fleet.run("skill", "install", "--dry-run").stdout
    assert files(fleet) == {CLAUDE: b"theirs"}
    assert not (fleet.home / ".codex").exists()
    fleet.run("skill", "install")
    before = files(fleet)
    assert "would be restored" in fleet.run("skill", "uninstall", "--dry-run").stdout
    assert files(fleet) == before


@pytest.mark.parametrize("theirs", [b"the suite's", b"", b"\xff\0", skill_text() + b"My rule\n", b"#" + skill_text()])
def test_a_file_that_is_not_ours_is_kept_and_put_back(fleet, theirs):
    path = place(fleet, CLAUDE)
    path.write_bytes(theirs)
    assert "left alone" in fleet.run("skill", "uninstall").stdout
    assert f"kept as {path}.before-fleet.1" in fleet.run("skill", "install", "--harness", "claude").stdout
    assert files(fleet) == {CLAUDE: skill_text(), f"{CLAUDE}.before-fleet.1": theirs}
    fleet.run("skill", "uninstall")
    assert files(fleet) == {CLAUDE: theirs}


def test_an_older_version_of_ours_needs_no_backup(fleet):
    place(fleet, CLAUDE).write_bytes(with_digest(b"older\n"))
    fleet.run("skill", "install", "--harness", "claude")
    assert files(fleet) == {CLAUDE: skill_text()}


def test_backups_neither_overwrite_nor_repeat_each_other(fleet):
    for text in ("first", "second", "second"):
        place(fleet, CLAUDE).write_text(text)
        fleet.run("skill", "install", "--harness", "claude")
    assert "older backup stays" in fleet.run("skill", "uninstall").stdout
    assert files(fleet) == {CLAUDE: b"second", f"{CLAUDE}.before-fleet.1": b"first"}


@pytest.mark.parametrize("dangling", [False, True])
@pytest.mark.parametrize("linked", ["file", "folder"])
def test_a_link_is_replaced_and_never_written_through(fleet, linked, dangling):
    source = fleet.root / "suite" / "SKILL.md"
    if not dangling:
        source.parent.mkdir()
        source.write_text("the suite's")
    link, target = (place(fleet, CLAUDE), source)
    if linked == "folder":
        link, target = link.parent, source.parent
        link.rmdir()
    link.symlink_to(os.path.relpath(target, link.parent))

    assert "kept as" in fleet.run("skill", "install").stdout
    assert not link.is_symlink()
    assert (fleet.home / CLAUDE).read_bytes() == skill_text()
    assert [path.read_text() for path in source.parent.glob("*")] == ([] if dangling else ["the suite's"])
    fleet.run("skill", "uninstall")
    assert link.is_symlink()
    assert link.resolve() == target


def test_a_linked_settings_folder_stays_a_link(fleet):
    (fleet.root / "dotfiles").mkdir()
    (fleet.home / ".claude").symlink_to(fleet.root / "dotfiles")
    fleet.run("skill", "install")
    assert (fleet.root / "dotfiles/skills/autospec-fleet/SKILL.md").read_bytes() == skill_text()


def test_one_bad_folder_does_not_cost_the_others_their_copy(fleet):
    (fleet.home / ".claude").write_text("a file")
    assert f"{fleet.home / CLAUDE}: cannot write" in fleet.run("skill", "install", code=1).stderr
    assert files(fleet) == {".claude": b"a file", CODEX: skill_text(), OPENCODE: skill_text()}


def test_install_warns_when_the_skill_would_not_find_the_command(fleet):
    log = fleet.root / "log"
    with log.open("w") as file:
        env = {**fleet.env, "PATH": str(fleet.folder)}
        assert fleet.spawn([sys.executable, "-m", "fleet", "skill", "install"], env=env, stderr=file).wait() == 0
    assert "not on PATH" in log.read_text()
