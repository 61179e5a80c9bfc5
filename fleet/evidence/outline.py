"""Outlines a source file as its tests, their assertions and their skips. Pure.

It goes by patterns and indentation, so it needs no parser for each language and also reads code that does not compile.
"""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field

from fleet.evidence.layout import RepoTestLayout
from fleet.model.frozen import frozen

_QUOTED = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_SLASH_COMMENT = r"//(?!go:build| \+build)[^\n]*|/\*.*?(?:\*/|\Z)"
_CHARACTER = r"'(?:\\.|[^'\\\n])'"
_CANNOT_FAIL = re.compile(
    r"pass|(?:self\.)?assert(?:True|\.ok|!)?[ (]+(?:[Tt]rue|1)\)?;?|expect\(true\)\.toBe(?:\(true\)|Truthy\(\));?"
)
"""The lines that fill the body of a test without checking anything, in any language."""


@frozen
class LanguagePatterns:
    """The regular expressions that find the parts of a test file in one language."""

    comment: str
    string: str
    test: str
    """Matches a test's header at the start of a line, with the test's name as its group."""
    assertion: str
    skip: str
    global_skip: str = "(?!)"
    """Matches code that switches off tests other than the one that it stands in, such as `it.only`."""


_PYTHON = LanguagePatterns(
    comment=r"#[^\n]*",
    string=r'""".*?(?:"""|\Z)|' + rf"'''.*?(?:'''|\Z)|{_QUOTED}",
    test=r"(?:async )?def (test\w*)",
    assertion=r"\bassert\b|\b_?assert\w*\(|\b(?:raises|warns)\(|\b(?:self|pytest)\.fail\(",
    skip=r"\b(?:mark|pytest|unittest)\.(?:skip|xfail|importorskip)|^@skip|\bexpectedFailure|\b[sS]kipTest\b",
    global_skip=r"\b__test__ *= *False|\bcollect_ignore|\b(?:os\._exit|pytest\.exit)\(|^def load_tests\b"
    r"|^def pytest_(?:collection_modifyitems|ignore_collect|runtest_makereport|pyfunc_call|sessionfinish)",
)
_JAVASCRIPT = LanguagePatterns(
    comment=_SLASH_COMMENT,
    string=rf"`(?:\\.|[^`\\])*+`?|{_QUOTED}",
    test=r"""(?:await )?(?:Deno\.|[xf])?(?:it|test)(?:\.(?!describe|before|after|step|use|extend)\w+)*"""
    r"""(?:\(\s*["'`](.*?)["'`]\s*[,)]|[(`])""",
    assertion=r"\bexpect(?:\.\w+)?\(|\bassert\w*[.(]|\.should\b|\bt\.(?:is|not|true|false|ok|\w*[eE]qual|throws\w*)\(",
    skip=r"\b(?:it|test|describe|suite|context|this|t|ctx)(?:\.\w+)?\.(?:skip\w*|todo|fail(?:s|ing)|fixme|runIf)\b"
    r"|\bx(?:it|test|describe)\(|\{ *(?:skip|todo) *: *(?!false| )",
    global_skip=r"\b(?:it|test|describe|suite|context)\.only\b|^f(?:it|describe)\(|\bprocess\.exit\(0?\)",
)
_GO = LanguagePatterns(
    comment=_SLASH_COMMENT,
    string=rf'`[^`]*+`?|"(?:\\.|[^"\\\n])*+"?|{_CHARACTER}',
    test=r"func (?:\([^)]*\) )?((?:Test(?!Main\b)|Fuzz|Example)(?![a-z])\w*)",
    assertion=r"\b(?:t|tb|f)\.(?:Error|Fatal|Fail)\w*\(|\b(?:assert|require)\w*[.(]|\bExpect\(",
    skip=r"\.Skip(?:f|Now)?\(|^//(?:go:build| \+build)",
    global_skip=r"\bos\.Exit\(0\)",
)
_RUST = LanguagePatterns(
    comment=_SLASH_COMMENT,
    string=rf'r#+".*?(?:"#|\Z)|"(?:\\.|[^"\\])*+"?|{_CHARACTER}',
    test=r"(?:#\[[^]]*\] *)*(?:pub )?(?:async )?fn (\w+)",
    assertion=r"\b(?:prop_)?assert\w*!",
    skip=r"#\[(?:ignore|should_panic|cfg_attr\(.*\bignore)|#!?\[cfg\((?:any\(\)|false|not\(test\)|all\(test,)",
)
_OTHER = LanguagePatterns(
    comment=r"(?<!\S)(?:#|//)[^\n]*",
    string=_QUOTED,
    test="(?!)",
    assertion=r"(?i)\b(?:assert|expect)",
    skip=r"^skip\b|^@(?:Disabled|Ignore)\b",
)

_BY_SUFFIX = {
    ".py": _PYTHON,
    ".go": _GO,
    ".rs": _RUST,
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), _JAVASCRIPT),
    **dict.fromkeys((".sh", ".bats", ".rb", ".java", ".kt", ".cs", ".php", ".c", ".cc", ".cpp"), _OTHER),
}


@dataclass(eq=False, slots=True)
class SourceBlock:
    """The code of one test. A block with no name holds all the code outside a file's tests."""

    path: str
    name: str = ""
    is_collected: bool = True
    """Whether its test runner would find it by default."""
    words: Counter[str] = field(default_factory=Counter)
    assertions: Counter[str] = field(default_factory=Counter)
    skips: int = 0


@dataclass(slots=True)
class SourceOutline:
    rest: SourceBlock
    tests: list[SourceBlock] = field(default_factory=list)
    global_skips: Counter[str] = field(default_factory=Counter)


def is_source(path: str) -> bool:
    return posixpath.splitext(path)[1] in _BY_SUFFIX


def outline(path: str, text: str, layout: RepoTestLayout) -> SourceOutline:
    is_named_as_test = layout.is_named_as_test(path)
    uncollected_class = r"class \w+(?:\(\))?:" if layout.runs_unittest else r"class (?!Test)\w+:"
    language = _BY_SUFFIX.get(posixpath.splitext(path)[1], _OTHER)
    found = SourceOutline(SourceBlock(path))
    block, depth, owner = found.rest, 0, ""
    decorators: list[str] = []
    shares_file_with_product = language is _RUST and not is_named_as_test and "/tests/" not in f"/{path}"
    for indent, line in _lines(text, language):
        code = re.sub(language.string, '""', line)
        found.global_skips.update(re.findall(language.global_skip, code))
        if indent <= depth and line[0] not in ")]}{":
            block = found.rest
        if indent == 0 and line[0] not in ")]}":
            owner = line
        header = re.match(language.test, line) if block is found.rest else None
        if header and (language is not _RUST or re.search(r"#\[(?:\w+::)?(?:rs)?test", "".join([*decorators, line]))):
            is_collected = layout.is_discovered(path) or language not in (_PYTHON, _GO)
            is_collected &= not re.match(uncollected_class, owner)
            block, depth = SourceBlock(path, header[1] or line[:60], is_collected), indent
            found.tests.append(block)
            line = line[header.end() :]
        elif block is found.rest and (line.startswith(("@", "#[")) or (decorators and _has_open_bracket(decorators))):
            decorators.append(code)
            continue
        elif block is not found.rest and _ends_the_test(line, block):
            block.skips += 1
        block.skips += sum(bool(re.search(language.skip, each)) for each in (*decorators, code))
        decorators = []
        if _CANNOT_FAIL.fullmatch(line.removeprefix("(): ")):
            continue
        block.words.update(re.findall(r"\w+", line))
        if re.search(language.assertion, code):
            block.assertions["".join(line.split())] += len(re.findall(language.assertion, code))
    return SourceOutline(SourceBlock(path)) if shares_file_with_product and not found.tests else found


def _lines(text: str, language: LanguagePatterns) -> list[tuple[int, str]]:
    """Each line of code with its indent. Comments are removed, and strings that span lines are emptied."""

    def kept(match: re.Match[str]) -> str:
        return "" if match[1] else '""' if "\n" in match[0] else match[0]

    code = re.sub(f"({language.comment})|{language.string}", kept, text, flags=re.DOTALL)
    # A formatter puts a long name on the line after `it(`.
    code = re.sub(r"""\(\s+(?=["'`])""", "(", code)
    return [(len(line) - len(line.lstrip()), line.strip()[:2000]) for line in code.split("\n") if line.strip()]


def _has_open_bracket(decorators: list[str]) -> bool:
    """Whether a decorator continues on the next line."""
    return len(decorators) < 500 and sum(decorator.count("(") - decorator.count(")") for decorator in decorators) > 0


def _ends_the_test(line: str, block: SourceBlock) -> bool:
    is_return = re.fullmatch(r"return(?: None| undefined| true| True)?;?", line) and not _has_branch(block)
    return bool(is_return or re.fullmatch(r"if[ (]+(?:[Ff]alse|0)[ ):{]*", line))


def _has_branch(block: SourceBlock) -> bool:
    return not block.words.keys().isdisjoint(("if", "for", "while", "select", "switch", "match", "except", "catch"))
