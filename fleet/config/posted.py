"""A fleet file's data as the JSON that scripts read, and the changes that they mean by posting such JSON back."""

from collections import defaultdict
from typing import Any

from fleet.config.changes import Changes, RefusedChangeError, address_of, entries_of, expanded, url_of
from fleet.config.parsers import FLAGS
from fleet.model.settings import TrackerKind

_NUMBER_KEYS = {
    *("version", "parallel_repos", "parallel_tasks", "max_open_prs", "max_attempts", "max_rounds", "max_parallel")
}
_FLAG_KEYS = {"enabled", "require_proof", "repo_hooks", "sign_off", "draft", "sandbox"}


def as_json(value: Any, key: str = "") -> Any:
    """Convert a file's text values to the types that scripts expect, and each repo to a mapping."""
    if isinstance(value, dict):
        return {name: as_json(item, "" if key == "env" else name) for name, item in value.items()}
    if isinstance(value, list):
        return [as_json(expanded(item) if key == "repos" else item) for item in value]
    if value and key in _NUMBER_KEYS and value.isascii() and value.isdigit() and len(value) < 10:
        return int(value)
    return FLAGS.get(value.lower(), value) if value and key in _FLAG_KEYS else value


class Merge:
    """Applies a posted config. A value replaces the file's, null removes it, and other keys stay."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._listed = [expanded(entry) for entry in entries_of(changes.original)]
        self._namesakes = defaultdict[str | None, list[int]](list)
        self._by_short_name: dict[str, list[int]] = {}
        for place, entry in enumerate(self._listed):
            (namesakes := self._namesakes[self._name(entry)]).append(place)
            # Only on GitLab does the start of a longer path tell repos apart. Elsewhere it is where the server lies.
            address = address_of(entry, changes.base)
            if address and changes.tracker_of(entry, address) != TrackerKind.GITLAB:
                self._by_short_name[address.name.casefold()] = namesakes
        self.refused: dict[str, str] = {}
        """The reason for each refused field, keyed like `verify` or `repos[2].url`. The index is the posted one."""
        self.posted_index: dict[int, int] = {}
        """Maps a repo's index in the file to its index in what was posted."""

    def apply(self, posted: dict[str, Any]) -> None:
        original = self._changes.original
        for key, value in posted.items():
            if _same(value, original.get(key)):
                continue
            if key != "repos":
                self._set(key, value)
            elif isinstance(value, list) and isinstance(original.get("repos") or [], list):
                self._merge_repos(value)
            else:
                self.refused["repos"] = "is not a list."

    def _merge_repos(self, posted: list[Any]) -> None:
        """Merge the posted repos in, deleting and moving none. One not posted is disabled, and keeps its settings."""
        for index, entry in enumerate(map(expanded, posted)):
            if url_of(entry) is None and any(_same(entry, own) for own in self._listed):
                continue  # A faulty entry, posted back as it was read.
            try:
                place = self._place_of(entry)
            except RefusedChangeError as refusal:
                self.refused[f"repos[{index}].url"] = str(refusal)
            else:
                self.posted_index[place] = index
                self._merge_repo(place, entry)
        for place, entry in enumerate(self._listed):
            # An entry with no URL cannot be posted, so its absence asks for nothing.
            if place not in self.posted_index and url_of(entry) and not _same(False, entry.get("enabled")):
                self._changes.set("enabled", "false", place)

    def _place_of(self, entry: Any) -> int:
        """The index in the file of a posted entry, which is added if it is new."""
        if (url := url_of(entry)) is None or not url.isprintable():
            raise RefusedChangeError("is missing, or is not one line of text.")
        namesakes = self._namesakes[self._name(entry)]
        if not namesakes and (address := address_of(entry, self._changes.base)):
            namesakes = self._by_short_name.get(address.name.casefold(), namesakes)
        if not namesakes:
            namesakes.append(self._changes.add_repo(url.strip()))
            return namesakes[0]
        if not (free := [place for place in namesakes if place not in self.posted_index]):
            raise RefusedChangeError("names a repo that is already listed. Keep one of the two.")
        place = next((place for place in free if url_of(self._listed[place]) == url), free[0])
        if self._host(entry) != self._host(self._listed[place]):
            raise RefusedChangeError("has the name of a listed repo on another server. Move it by hand.")
        return place

    def _merge_repo(self, place: int, entry: dict[str, Any]) -> None:
        # `enabled: true` is the default, and needs no new line in an old entry.
        own = {"enabled": "true", **self._listed[place]} if place < len(self._listed) else {}
        for key, value in entry.items():
            if key != "url" and not _same(value, own.get(key)):
                self._set(key, value, place)

    def _set(self, key: str, value: Any, place: int | None = None) -> None:
        try:
            self._changes.set(key, str(value).lower() if isinstance(value, int | float) else value, place)
        except RefusedChangeError as refusal:
            self.refused[key if place is None else f"repos[{self.posted_index[place]}].{key}"] = str(refusal)

    def _name(self, entry: Any) -> str | None:
        address = address_of(entry, self._changes.base)
        return address.path.casefold() if address else url_of(entry)

    def _host(self, entry: Any) -> str | None:
        address = address_of(entry, self._changes.base)
        return address.host if address else None


def _same(posted: Any, own: Any) -> bool:
    """Whether a JSON value says what the file's text does."""
    if isinstance(posted, dict) and isinstance(own, dict):
        return posted.keys() == own.keys() and all(_same(posted[name], own[name]) for name in own)
    if isinstance(posted, list) and isinstance(own, list):
        return len(posted) == len(own) and all(map(_same, posted, own))
    if isinstance(posted, bool):
        return isinstance(own, str) and FLAGS.get(own.lower()) is posted
    if isinstance(posted, int | float) and isinstance(own, str):
        try:
            return float(own) == posted
        except ValueError:
            return False
    return bool(posted == own)
