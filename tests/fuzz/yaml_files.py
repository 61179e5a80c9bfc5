"""Fleet files in the many layouts that people write, each with the data that it holds."""

import json
import re
from itertools import count

from hypothesis import strategies as st

from tests.fuzz.damage import joined

PIECES = [
    *("a", "b c", "1", "no", "null", "~", "é", "\U0001f680", " ", "\t", "\n", "\n  ", "\xa0", "\x85", "\u2028"),
    *(":", ": ", "- ", "? ", ",", "[", "]", "{", "}", "'", '"', "\\", " #", "&x ", "*x", "!", "|", ">", "%", "@"),
    *("---", "...", "<<: ", "\ufeff"),
]
TEXTS = st.sampled_from(["go", "2", "22:00", "make test", "https://host/org/api.git"]) | joined(PIECES, 4)
KEYS = ("label", "max_usd", "worker", "verify", "enabled")
_VALUES = TEXTS | st.none() | st.lists(TEXTS, max_size=2) | st.dictionaries(st.sampled_from(KEYS), TEXTS, max_size=2)
_SETTINGS = st.dictionaries(st.sampled_from(KEYS), _VALUES, max_size=3)
_REPOS = st.lists(TEXTS | st.builds(lambda url, keys: {"url": url, **keys}, TEXTS, _SETTINGS), max_size=3)
_DATA = st.builds(lambda before, repos, after: {**before, "repos": repos, **after}, _SETTINGS, _REPOS, _SETTINGS)
_SAFE = re.compile(r"(?!null$)\w(?:[\w/. ]|:(?=\S))*(?<! )")


@st.composite
def fleet_files(draw):
    """A file's bytes, its data, and its comments."""
    data, writer = draw(_DATA), _Writer(draw)
    lines = [*writer.choose([], [], ["---"]), *writer.mapping(data, writer.choose("", "", " ")), *writer.between("")]
    # Without a last line end, a `|` value would hold another text.
    text = "\n".join(lines) + ("\n" if "|" in "".join(lines) else writer.choose("\n", "", "\n...\n"))
    encoding = writer.choose("utf-8", "utf-8", "utf-8-sig", "utf-16")
    return text.replace("\n", writer.choose("\n", "\r\n")).encode(encoding), data, re.findall(r"# note \d+\.", text)


class _Writer:
    def __init__(self, draw):
        self._draw = draw
        self._numbers = count()

    def choose(self, *options):
        return options[self._draw(st.integers(0, len(options) - 1))]

    def comment(self):
        return self.choose("", "", f" # note {next(self._numbers)}.")

    def between(self, indent):
        return self.choose([], [], [""], [f"# note {next(self._numbers)}."], [f"{indent}# note {next(self._numbers)}."])

    def mapping(self, data, indent):
        return [
            line
            for key, value in data.items()
            for line in (*self.between(indent), *self._entry(f"{indent}{key}:", value, indent))
        ]

    def _entry(self, head, value, indent):
        """The lines for a value that follows `key:` or a dash."""
        inner = indent + self.choose("  ", "    ")
        if isinstance(value, dict) and value and self.choose(True, True, False):
            lines = self.mapping(value, inner)
            if head.endswith("-") and lines[0].startswith(inner) and "#" not in lines[0].split()[0]:
                return [head + lines[0][len(head) :], *lines[1:]]
            return [head + self.comment(), *lines]
        if isinstance(value, list) and value and self.choose(True, True, False):
            inner = self.choose(inner, indent)
            items = [line for item in value for line in (*self.between(inner), *self._entry(f"{inner}-", item, inner))]
            return [head + self.comment(), *items]
        if isinstance(value, str) and _SAFE.fullmatch(value) and self.choose(False, False, True):
            return [f"{head} {self.choose('|-', '>-')}{self.comment()}", inner + value]
        if value is None and self.choose(True, False):
            return [head + self.comment()]
        gap = self.choose(" ", " ", "   ", f"{self.comment()}\n{inner}")
        return [head + gap + self._flow(value, inner) + self.comment()]

    def _flow(self, value, indent):
        if isinstance(value, dict | list):
            gap = self.choose(" ", " ", f"{self.comment()}\n{indent}")
            if isinstance(value, list):
                return f"[{f',{gap}'.join(self._flow(item, indent) for item in value)}]"
            items = (f"{key}: {self._flow(item, indent)}" for key, item in value.items())
            return f"{{{f',{gap}'.join(items)}}}"
        if value is None:
            return self.choose("~", "null")
        forms = [value] * bool(_SAFE.fullmatch(value)) + ["'{}'".format(value.replace("'", "''"))] * value.isprintable()
        escaped = "".join(json.dumps(each)[1:-1] if each < "\U00010000" else each for each in value)
        return self.choose(*forms, f'"{escaped}"')
