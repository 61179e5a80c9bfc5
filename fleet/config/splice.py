"""Changing YAML by replacing spans of its text.

Loading and dumping would restyle whatever the dumper writes differently: mixed indents, aligned comments,
long lines. Here the parser only says where things are, so every other character stays.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from fleet.model.errors import UsageError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_COMMENT = re.compile(r"[ \t]?#[^\r\n]*")
_PLAIN = re.compile(r"(?!(?i:null|yes|no|on|off|y|n)$)(?:[\w/$]|[.~][\w./])(?:[\w./@+~%-]|:(?=[\w/~]))*")

_Splice = tuple[int, int, str]
"""A span of the text, and what replaces it."""


@dataclass
class _YamlNode:
    event: Any
    start: int
    end: int
    children: list["_YamlNode"] = field(default_factory=list)
    """A list's items, or a mapping's keys and values in alternation."""

    @property
    def is_flow(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))

    @property
    def is_multiline(self) -> bool:
        return getattr(self.event, "style", None) in ("|", ">")


def rewrite(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """Edit `text`, which parses as `old`, to parse as `new`. Check the result: an anchor can spread a change."""
    if old == new:
        return text
    splices = sorted(_Splicer(text).change(old, new), key=lambda splice: splice[:2])
    parts, done = [], 0
    for start, end, replacement in splices:
        parts += [text[done:start], replacement]
        done = max(done, end)
    return "".join((*parts, text[done:]))


class _Splicer:
    def __init__(self, text: str) -> None:
        self._text = text.replace("\N{NO-BREAK SPACE}", " ")  # As the reader sees it.
        self._starts = [0, *(match.end() for match in _BREAK.finditer(text)), len(text)]
        self._newline = match[0] if (match := re.search("\r\n?|\n", text)) else "\n"

    def change(self, old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Splice]:
        events = yaml.parse(self._text, _LOADER)
        root = next(event for event in events if isinstance(event, yaml.MappingStartEvent))
        return self._change(self._read(root, events), old, new)

    def _read(self, event: Any, events: Iterator[Any]) -> _YamlNode:
        node = _YamlNode(event, self._offset(event.start_mark), self._offset(event.end_mark))
        if isinstance(event, yaml.CollectionStartEvent):
            while not isinstance(child := next(events), yaml.CollectionEndEvent):
                node.children.append(self._read(child, events))
            # A block's own end lies beyond the comments that introduce whatever follows it.
            node.end = self._offset(child.end_mark) if node.is_flow else node.children[-1].end
        return node

    def _offset(self, mark: Any) -> int:
        return self._starts[int(mark.line)] + int(mark.column)

    def _change(self, node: _YamlNode, old: Any, new: Any) -> Iterator[_Splice]:
        if old == new:
            return
        if node.children and isinstance(old, dict) and isinstance(new, dict):
            yield from self._change_mapping(node, old, new)
        elif node.children and isinstance(old, list) and isinstance(new, list):
            yield from self._extend_list(node, old, new)
        else:
            style = getattr(node.event, "style", None)
            written = _flow(new, style)
            if isinstance(new, dict) and new.get("url") == old and style in (None, "", '"', "'"):
                written = written.replace(_flow(old), _flow(old, style), 1)
            ending = self._newline if self._ends_line(node) else ""
            # An empty value touches its colon, and a list's dashes may stand right below its key.
            needs_space = node.start == node.end or (isinstance(old, list) and bool(old) and not node.is_flow)
            yield node.start, node.end, " " * needs_space + written + self._header_comment(node) + ending

    def _change_mapping(self, node: _YamlNode, old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Splice]:
        keys, values = node.children[::2], node.children[1::2]
        pairs = {key.event.value: (key, value) for key, value in zip(keys, values, strict=True)}
        if node.is_flow and pairs.keys() & (old.keys() - new.keys()):
            if "#" in self._text[node.start : node.end]:
                raise UsageError("that change would lose a comment inside { }. Make it by hand.")
            yield node.start, node.end, _flow(new)
            return
        indent = " " * keys[0].event.start_mark.column
        for name, (key, value) in pairs.items():
            if name in old and name not in new:
                yield self._remove(key, value)
            elif name in old and not old[name] and _is_block(new[name]) and not node.is_flow:
                yield len(self._text[: value.start].rstrip(" \t")), value.end, ""
                yield self._lines_after(value.end, _block(new[name], f"{indent}  "))
            elif name in old:
                yield from self._change(value, old[name], new[name])
        added = {name: value for name, value in new.items() if name not in pairs and old.get(name) != value}
        if node.is_flow:
            yield values[-1].end, values[-1].end, "".join(f", {name}: {_flow(v)}" for name, v in added.items())
            return
        # A setting joins those at the top, and does not trail a long script or list of repos.
        is_long = (_is_block(new.get(name)) or value.is_multiline for name, (_, value) in pairs.items())
        first_long = next((index for index, long in enumerate(is_long) if long), 0)
        for name, value in sorted(added.items(), key=lambda pair: _is_block(pair[1])):
            after = values[-1 if _is_block(value) else first_long - 1].end
            if _is_block(value) and not self._text[after:].strip():
                after = len(self._text)  # A blank line at the end sets the new block apart.
            yield self._lines_after(after, _block({name: value}, indent))

    def _extend_list(self, node: _YamlNode, old: list[Any], new: list[Any]) -> Iterator[_Splice]:
        for item, before, after in zip(node.children, old, new, strict=False):
            yield from self._change(item, before, after)
        last, added = node.children[-1], new[len(old) :]
        if node.is_flow:
            yield last.end, last.end, "".join(f", {_flow(item)}" for item in added)
        elif added:
            indents = re.findall(r"(?:^|[\r\n])( *)-", self._text[self._line_start(node.start) : last.start])
            yield self._lines_after(last.end, _block(added, min(indents, default="")))

    def _remove(self, key: _YamlNode, value: _YamlNode) -> _Splice:
        """The splice that removes a key and its value. It takes the whole line, unless a dash or comment is there."""
        start, end = self._line_start(key.start), self._line_end(value.end)
        comments = _COMMENT.findall(self._text[key.end : value.start] + self._header_comment(value))
        kept = "".join(comment.lstrip() + self._newline for comment in comments)
        rest = self._text[value.end : end].lstrip(" \t")
        if self._text[start : key.start].strip() or rest.strip():
            return key.start, end - len(rest), kept + self._newline * self._ends_line(value)
        return key.start if kept else start, end, kept

    def _header_comment(self, node: _YamlNode) -> str:
        """The comment that follows a value's `|` or `>`, with the space before it."""
        found = node.is_multiline and _COMMENT.search(self._text, node.start, self._line_end(node.start + 1))
        return found[0] if found else ""

    def _ends_line(self, node: _YamlNode) -> bool:
        """Whether it takes in its last line's end, as a `|` value does, and so a block that ends with one."""
        return node.start < node.end and self._text[node.end - 1] in "\r\n"

    def _lines_after(self, offset: int, lines: list[str]) -> _Splice:
        end = self._line_end(offset)
        if self._text[end - 1] in "\r\n":
            return end, end, "".join(line + self._newline for line in lines)
        return end, end, "".join(self._newline + line for line in lines)

    def _line_start(self, offset: int) -> int:
        return max(self._text.rfind(end, 0, offset) for end in "\r\n") + 1

    def _line_end(self, offset: int) -> int:
        if self._text[offset - 1] in "\r\n":  # A `|` value ends with its line.
            return offset
        return match.end() if (match := _BREAK.search(self._text, offset)) else len(self._text)


def _is_block(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _block(value: dict[str, Any] | list[Any], indent: str) -> list[str]:
    lines = []
    if isinstance(value, list):
        for item in value:
            first, *rest = _block(item, f"{indent}  ") if _is_block(item) else [_flow(item)]
            lines += [f"{indent}- {first.lstrip()}", *rest]
        return lines
    for name, item in value.items():
        is_short_list = indent and isinstance(item, list) and not any(map(_is_block, item))
        nested = _is_block(item) and not is_short_list
        lines += [f"{indent}{name}:", *_block(item, f"{indent}  ")] if nested else [f"{indent}{name}: {_flow(item)}"]
    return lines


def _flow(value: Any, style: str | None = None) -> str:
    """Write a value as YAML on one line. `style` is the kind of quotes that the replaced value had."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(name)}: {_flow(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if value is None:
        return "null"
    if style == "'" and value.isprintable():
        return "'" + str(value).replace("'", "''") + "'"
    if style != '"' and _PLAIN.fullmatch(value):
        return str(value)
    # JSON's own escapes for characters beyond 16 bits come in pairs, which YAML refuses.
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in quoted)
