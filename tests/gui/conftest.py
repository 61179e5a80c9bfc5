from pathlib import Path

import pytest

from tests.support.waiting import missing

GH = Path(__file__).parents[2] / ".test-tools" / "gitea" / "bin" / "gh"


@pytest.fixture
def with_gh(fleet):
    """Puts the real `gh` last on PATH. It has no login, so it asks no server."""
    folder = fleet.root / "gh-bin"
    folder.mkdir()
    if not GH.exists():
        missing("gh is missing. Run `scripts/install-test-tools gitea`.")
    (folder / "gh").symlink_to(GH)
    fleet.env |= {"PATH": f"{fleet.env['PATH']}:{folder}", "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false"}
