"""How a harness's stored login is shared with a sandbox."""

from collections.abc import Callable
from pathlib import Path

from fleet.model.frozen import frozen


@frozen
class LoginSharing:
    link: Path | None = None
    """The place under the sandbox's HOME at which to link to the file."""
    folder_variable: str | None = None
    """The variable that tells the harness which folder holds the file. It is for a harness that replaces a link."""
    is_written_in_place: bool = False
    """Whether a refresh writes into the file. Otherwise it renames a new file over it, which needs a folder."""
    repair: Callable[[str, str], str] | None = None
    """Given the text of a file that is written in place, from before the run and now, returns the text to keep."""
