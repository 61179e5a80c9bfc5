"""Names the hosts that the sandbox refused, with the setting that would allow them."""

import json
from collections.abc import Iterator, Sequence

from fleet.model.secrets import Redactor
from fleet.model.text import count
from fleet.trackers.proposal.escaping import Escaper, size_of

_MOST_SHOWN = 20
_LIST_BYTES = 1200


def blocked_hosts(hosts: Sequence[str], secrets: Sequence[str]) -> Iterator[str]:
    """The paragraphs on the blocked hosts, if there are any. The names are only in a code block, so none is a link."""
    if not hosts:
        return
    yield f"**The sandbox blocked {count(len(hosts), 'host')}**, which may have limited the agent or the checks."
    if items := _items(hosts, secrets):
        yield (
            "These names come from the agent and its code, so allow only those that you recognise. "
            "Add them to the `sandbox` block that this repo uses. "
            "A new `sandbox` block in the repo's own entry would replace the fleet-wide one."
        )
        yield Escaper(Redactor(secrets)).code_block("\n".join(("sandbox:", "  allow_hosts:", *items)), "yaml")
    if rest := len(hosts) - len(items):
        yield (
            f"Not shown here: {count(rest, 'host')}. "
            "The fleet's operator can list them all with `autospec-fleet runs --json`."
        )


def _items(hosts: Sequence[str], secrets: Sequence[str]) -> list[str]:
    """The lines of the YAML list, as far as there is room. A name that holds a secret is left out."""
    redactor = Redactor([secret.lower() for secret in secrets])  # A host's name has been put in lower case.
    items: list[str] = []
    room = _LIST_BYTES
    for host in hosts:
        item = f"    - {json.dumps(host)}"
        if len(items) < _MOST_SHOWN and size_of(item) < room and redactor.text(host) == host:
            items.append(item)
            room -= size_of(item)
    return items
