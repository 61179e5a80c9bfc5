"""Names the people in Linear's answers, and knows which of them are full members of the workspace."""

from typing import Any

from fleet.trackers.parsing import string

INTEGRATION = "(an integration)"
"""Stands for whoever acted through an integration or an automation, or has no account any more."""


class LinearPeople:
    """Every answer says what kind of account each of its people has, so no request is needed to judge one."""

    def __init__(self) -> None:
        self._members: set[str] = set()

    def name(self, user: Any) -> str:
        """Return the user's login. Anyone can change their name, so that of an untrusted user says why it is."""
        name = string(user["displayName"])
        kinds = {"deactivated": not user["active"], "guest": user["guest"], "app": user["app"] and not user["isMe"]}
        if kind := next((kind for kind, applies in kinds.items() if applies), None):
            self._members.discard(name)
            return f"{name} ({kind})"
        if not name.endswith(")"):  # Or it would vouch for an untrusted user whose login is spelled the same.
            self._members.add(name)
        return name

    def actor(self, user: Any, *outside: object) -> str | None:
        """Return the login of the user who did something, or None if any of the signs of an outside origin is set.

        An integration acts in the name of a member, with words that may be anyone's.
        """
        is_our_app = user and user["isMe"] and user["app"]
        return self.name(user) if user and (is_our_app or not any(outside)) else None

    def is_member(self, login: str) -> bool:
        return login in self._members
