"""The refs in a checkout that keep each run's work."""

from fleet.model.frozen import frozen


def rescue_ref(run_id: str) -> str:
    return f"refs/fleet/rescue/{run_id}"


def signed_ref(run_id: str) -> str:
    return f"refs/fleet/signed/{run_id}"


def published_ref(run_id: str) -> str:
    return f"refs/fleet/published/{run_id}"


@frozen
class Saved:
    commit_id: str | None = None
    """The run's work, if its files differ from those that it started with."""
    rescue_ref: str | None = None
    """The ref that holds that commit, and any that the run made and left aside. None if there is neither."""
    base: str | None = None
    """The commit that the work is measured against. It is newer than the run's base if the agent pulled."""
    left_out: tuple[str, ...] = ()
    """The files that `setup` made or changed, and in which the agent's edits are not in the commit."""
    separated: tuple[str, ...] = ()
    """The files that `setup` changed, and in which the commit has only the agent's edits."""
    unsaved: str | None = None
    """Why some of the work exists only in the run's folder, as a clause."""
