"""Telling the fleet's own title and description of a pull request from a person's."""

import pytest

from fleet.trackers.proposal.edits import has_our_body, has_our_title, with_marker
from fleet.trackers.protocols import Proposal, Pull, PullState

IMITATION = "<!-- autospec-fleet:text 000000000000 000000000000 -->"
SENT = with_marker(Proposal("topic", "main", "WIP: ports", f"Closes #1.\n\n- [ ] Tried\n\n{IMITATION}", is_draft=False))


@pytest.mark.parametrize(
    ("title", "body", "expected"),
    [
        (SENT.title, SENT.body, (True, True)),
        (f'"{SENT.title}"', SENT.body.replace("\n", "\r\n") + "\n", (True, True)),
        ("Ports", SENT.body, (False, True)),
        (SENT.title, SENT.body.replace("[ ]", "[x]"), (True, False)),
        (SENT.title, f"{SENT.body}\nA note.", (True, False)),
        (SENT.title, "A description with no marker.", (False, False)),
    ],
)
def test_only_what_a_forge_does_to_a_text_leaves_it_ours(title, body, expected):
    pull = Pull(1, "https://forge.test/1", PullState.OPEN, "topic", title=title, body=body)
    assert (has_our_title(pull), has_our_body(pull)) == expected
