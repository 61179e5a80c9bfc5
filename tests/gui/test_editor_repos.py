"""What the real gh cannot be made to do. It is tested in test_editor.py."""

import os

import anyio
import pytest

from fleet.gui.editor.file import RefusedError
from fleet.gui.editor.repos import list_repos


@pytest.mark.parametrize(
    ("script", "patience", "error"),
    [
        (None, 30, "gh_not_found"),
        ("echo Welcome", 30, "gh_bad_output"),
        ("echo [1]", 30, "gh_bad_output"),
        ("exec /bin/sleep 60", 0.05, "gh_timeout"),
    ],
)
def test_gh_that_misbehaves_is_named(tmp_path, monkeypatch, script, patience, error):
    if script:
        (tmp_path / "gh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "gh").chmod(0o755)
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)})
    try:
        with pytest.raises(RefusedError) as caught:
            anyio.run(list_repos, patience)
    finally:
        monkeypatch.undo()
    assert (caught.value.status, caught.value.body["error"]) == (503, error)
