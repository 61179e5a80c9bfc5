"""Tells whether a person has edited the title or the description that the fleet gave a pull request.

The description ends in a hidden marker with a digest of each. Unlike a record in the database, that is written in the
same request as the text, so neither a lost reply nor a restored backup can make the two disagree.
"""

import hashlib
import re
from dataclasses import replace

from fleet.trackers.protocols import Proposal, Pull

# The last one counts, since an agent's summary may imitate it.
_MARKED = re.compile(r"(?s)(?P<before>.*)<!-- autospec-fleet:text (?P<title>\w{12}) (?P<body>\w{12}) -->(?P<after>.*)")


def with_marker(proposal: Proposal) -> Proposal:
    marker = f"<!-- autospec-fleet:text {_title_digest(proposal.title)} {_digest(proposal.body)} -->"
    return replace(proposal, body=f"{proposal.body}\n\n{marker}")


def has_our_title(pull: Pull) -> bool:
    marked = _MARKED.match(pull.body)
    return marked is not None and marked["title"] == _title_digest(pull.title)


def has_our_body(pull: Pull) -> bool:
    """Whether the description is known to be unedited. One from 0.1.0 has no marker, so it may be anyone's."""
    marked = _MARKED.match(pull.body)
    return marked is not None and marked["body"] == _digest(marked["before"] + marked["after"])


def _title_digest(title: str) -> str:
    return _digest(title.strip().strip('"'))  # A title that would make a draft by chance is sent in quotes.


def _digest(text: str) -> str:
    """Spacing does not count, since forges trim a text and change its line ends."""
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:12]
