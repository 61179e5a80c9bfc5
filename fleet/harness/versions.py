"""Which versions of a harness the fleet can drive, and how to tell that one has rejected its command line."""

import re

from fleet.model.frozen import frozen
from fleet.model.text import one_line

Version = tuple[int, ...]

# How the common argument parsers begin such an error. yargs, in OpenCode 1, prints only its help.
_USAGE_ERROR = (
    r"(?im)^\W*(?:error\W+)?(?:(?:unknown|unexpected|unrecognized) (?:option|argument|flag|subcommand)"
    r"|invalid value .* for |option '.*' argument |the argument '.*' cannot be used|a value is required for ).*"
)
_HELP = r"(?im)^\s*(?:-h, --help|--help, -h)\b"


@frozen
class SupportedVersions:
    oldest: Version
    """The first version that takes the flags that every run is given."""
    tested: tuple[Version, ...]
    """The versions that the tests run, the newest last."""
    complete: Version = ()
    """The first version that also takes the flags that only some runs are given, if that is a later one."""

    def refusal(self, name: str, version: Version | None) -> str | None:
        """Why this version cannot be run, with the remedy, or None. An unknown version is allowed."""
        if version is None or version >= self.oldest:
            return None
        found, oldest = show_version(version), show_version(self.oldest)
        return f"{name} is version {found}, and {oldest} is the oldest that works. Update it."

    def is_too_new(self, version: Version) -> bool:
        """Whether its major version is later than any that was tested."""
        return version[0] > self.tested[-1][0]


def parse_version(text: str) -> Version | None:
    """The version in what `--version` printed. A build from source, which calls itself 0.0.0, has none."""
    found = re.search(r"(?<![\w./-])v?(\d{1,9})\.(\d{1,9})\.(\d{1,12})", text)
    version = tuple(map(int, found.groups())) if found else ()
    return version if any(version) else None


def show_version(version: Version) -> str:
    return ".".join(map(str, version))


def usage_error(output: str) -> str | None:
    """What a harness said against its command line, or None. `output` must hold no words of a model or a tool."""
    if found := re.search(_USAGE_ERROR, output):
        return f'it printed "{one_line(found[0])[:200]}"'
    return "it printed its help text" if re.search(_HELP, output) else None
