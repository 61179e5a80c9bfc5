"""`diff`, through the installed command."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from fleet.model.errors import FleetError
from fleet.model.folders import StateFolder
from fleet.reporting.changes import locate_change
from tests.support.builders import a_config, a_repo, a_run
from tests.support.terminal import on_terminal

AWKWARD = r"printf 'caf\351\r\n\033]0;title\007' > 'é x'; printf '\0\1\2' > blob; mv README moved; chmod +x moved"


def test_saved_change_is_exact_in_a_pipe_and_safe_on_a_terminal(fleet):
    remote = fleet.with_repo(verify="test -e README", max_attempts=1)
    task, idle = fleet.add(remote, AWKWARD), fleet.add(remote, "true")
    assert "no run yet" in fleet.run("diff", task, code=1).stderr
    run = fleet.drain(code=1)[0]
    (fleet.home / "attributes").write_text("* -diff\n")
    (fleet.home / ".gitconfig").write_text(
        "[diff]\nnoprefix = true\nexternal = false\n[color]\nui = always\n[core]\nattributesFile = ~/attributes\n"
    )

    patch, _ = fleet.spawn(["autospec-fleet", "diff", task], stdout=subprocess.PIPE).communicate()
    assert b"+caf\xe9\r\n" in patch
    subprocess.run(["git", "apply", "--index"], input=patch, cwd=remote.clone, env=fleet.env, check=True)
    assert fleet.git(remote.clone, "write-tree") == remote.local("rev-parse", f"{run['commit']}^{{tree}}")
    code, shown = on_terminal(fleet, "diff", run["id"])
    assert (code, "\x1b]" in shown, "\N{SYMBOL FOR ESCAPE}]0;title" in shown) == (0, False, True)
    assert "3 files changed" in fleet.run("diff", task, "--stat").stdout
    document = fleet.json("diff", task)
    assert document["patch"] == patch.decode(errors="replace")
    assert {"path": "blob", "added": None, "removed": None} in document["changes"]
    assert json.loads(fleet.ask("diff", task, "--stat", "--json")) == document | {"patch": None}

    assert "made no change" in fleet.run("diff", idle, code=1).stderr
    assert "is neither a run nor a task" in fleet.run("diff", "nonsense", code=2).stderr
    shutil.rmtree(remote.checkout)
    assert "is gone" in fleet.run("diff", task, code=1).stderr


def test_work_on_another_node_names_that_node(tmp_path):
    view = SimpleNamespace(state=StateFolder(tmp_path), config=a_config([a_repo(checkout=tmp_path)], database="shared"))
    with pytest.raises(FleetError, match="is on node far"):
        locate_change(view, a_run("r", "org/api", node="far", commit_id="c0ffee", base_commit="ba5e"))
