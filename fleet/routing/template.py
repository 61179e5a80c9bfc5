"""Separates what an issue's author wrote from the form that they wrote it in."""

import re
from dataclasses import dataclass, field

from fleet.routing.lexicon import vocabulary
from fleet.routing.markup import BLOCK, is_machine_text, strip_markup, without_tags

_LINES = 400
_ENOUGH_PROSE = 4000
_SHORT = 60

_MARKED_PROMPT = re.compile(r"#{1,6} +(.*)|(?:[-*] +|\d\. +)?(?:\*\*|__(?=\w++ ))(.{1,300}?)(?:\*\*|__)(:?)(.*)")
_PLAIN_PROMPT = re.compile(r"(?:[-*] +)?([A-Za-z][^:.]{0,70}+):(?:\s+(.*)|$)")
_CHECKBOX = re.compile(r"(?:[-*+] +|\d+\. +)?\[( ?[xX✓]? ?)\] +(.*)")
_ITEM = re.compile(r"(?:[-*+]|\d+[.)]) ")
_WORD = re.compile(r"[a-z]+")
_CONFIRMATION = re.compile(
    r"(?i)(?:i|i'\w+|my|yes|no|have you|did you|this (?:is|issue|bug)|searched|checked|read the)\b"
    r"|.{0,120}?(?:code of conduct|duplicate|existing issues|latest version|contribut\w+ guide)"
)
_INSTRUCTION = re.compile(
    r"(?i)[_*> ]*+(?:a clear and concise"
    r"|please (?:make sure (?:that )?(?:this is|you)|fill (?:in|out)|describe your|search)"
    r"|thanks? (?:you )?for (?:taking the time|reporting|submitting|opening|filing)|if applicable|add any other context"
    r"|(?:no response|n/?a|none)[_*.]*$)"
)


_ENVIRONMENT = vocabulary(
    "version versions environment os platform browser browsers system device cpu cpus gpu memory arch architecture "
    "compiler distribution kernel commit installed runtime"
)
_SECTION = vocabulary(
    "steps reproduce repro reproduction expected actual current observed behavior behaviour description describe "
    "summary context logs output screenshots type kind category"
)
_ASKS_FOR_KIND = vocabulary("type kind category submitting")
_ASKS_FOR_CONFIRMATIONS = vocabulary(
    "checklist prerequisites preflight checks confirm confirmation terms validations submitting"
)
_WORK = vocabulary(
    "add allow build change check convert create delete deploy document drop enable fix handle implement improve make "
    "migrate move refactor remove rename replace review run set support test update upgrade use write"
)


@dataclass(slots=True)
class IssueForm:
    """An issue's body, with each line sorted into prose, code, headings or choices."""

    prose: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    """Runs of indented or unfenced code and logs."""
    headings: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    _topic: frozenset[str] = frozenset()
    _awaits_kind: bool = False

    def parse(self, text: str) -> None:
        run: list[str] = []
        size, in_list, may_indent = 0, False, True
        for raw in text.split("\n", _LINES)[:_LINES]:
            line = raw.strip()
            if not line or line == BLOCK:
                may_indent = True
                continue
            is_item = bool(_ITEM.match(line))
            is_indented = raw.startswith(("    ", "\t"))
            if (is_indented and (run or (may_indent and not in_list))) or (not is_item and is_machine_text(line)):
                run.append(raw)
                continue
            if run:
                self.code.append("\n".join(run))
                run = []
            in_list, may_indent = is_item or (in_list and is_indented), line[-1] == ":" or line[0] == "#"
            if said := self._authors_text(without_tags(strip_markup(line)).strip()):
                self.prose.append(said)
                size += len(said)
                if size > _ENOUGH_PROSE:
                    break
        if run:
            self.code.append("\n".join(run))

    def _authors_text(self, line: str) -> str:
        """The author's part of a line."""
        if not line.strip("-=_*|:>#. "):
            return ""
        if box := _CHECKBOX.match(line):
            return self._checkbox(bool(box[1].strip()), box[2])
        if marked := _MARKED_PROMPT.match(line):
            heading, bold, colon, rest = marked.groups("")
            if not rest or colon or bold.rstrip().endswith((":", "?")):
                return self._prompt(heading or bold, rest.strip())
        elif plain := _PLAIN_PROMPT.match(line):
            topic = _WORD.findall(plain[1].lower())
            is_field = not _ENVIRONMENT.isdisjoint(topic) and len(plain[2] or "") < _SHORT and len(topic) < 5
            if is_field or (len(topic) < 5 and not _SECTION.isdisjoint(topic) and topic[0] not in _WORK):
                return self._prompt(plain[1], plain[2] or "")
        return self._answer(line)

    def _prompt(self, prompt: str, answer: str) -> str:
        prompt = prompt[:200].lower().strip("*_:# ")
        self.headings.append(prompt)
        outer, self._topic = self._topic, frozenset(_WORD.findall(prompt))
        is_either_or = {"bug", "feature", "or"} <= self._topic
        self._awaits_kind = is_either_or or (len(self._topic) < 8 and not self._topic.isdisjoint(_ASKS_FOR_KIND))
        if not answer:
            return ""
        said = self._answer(answer)
        self._topic = outer
        return said

    def _answer(self, line: str) -> str:
        awaited, self._awaits_kind = self._awaits_kind, False
        if _INSTRUCTION.match(line):
            return ""
        if len(line) >= _SHORT:
            return line
        if awaited and line.count(" ") < 3:
            self.choices.append(line.lower())
            return ""
        if self._topic.isdisjoint(_ENVIRONMENT):
            return "" if self._topic and line.lower().rstrip(".") in ("yes", "no") else line
        return line if line.count(" ") > 4 and ":" not in line and not any(map(str.isdigit, line)) else ""

    def _checkbox(self, is_ticked: bool, text: str) -> str:
        words = _WORD.findall(text[:200].lower())
        is_asked_for = self._awaits_kind or not self._topic.isdisjoint(_ASKS_FOR_CONFIRMATIONS)
        if words and words[0] in _WORK and words[1:2] != ["request"] and len(words) > 1 and not self._awaits_kind:
            return "" if is_asked_for and _CONFIRMATION.match(text) else text
        if _CONFIRMATION.match(text):
            return ""
        if is_asked_for or len(words) <= 3:
            if is_ticked:
                self.choices.append(text[:_SHORT].lower())
            return ""
        return text
