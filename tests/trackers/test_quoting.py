"""A model's Markdown renders, and does nothing else."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.model.secrets import Redactor
from fleet.trackers.proposal.escaping import Escaper
from fleet.trackers.proposal.quoting import quoted
from tests.support.proposals import FORGE

HARMLESS = {"blockquote", "p", "ul", "ol", "li", "em", "strong", "code", "pre", "details", "summary"}
HARMLESS |= {"table", "thead", "tbody", "tr", "th", "td"}
PIECES = [
    *("\n", "\n", "\n\n", " ", "    ", "\t", "> ", "- ", "1. ", "7) ", "# ", "---", "===", "|", "\n|-|-|\n", "a", "12"),
    *("`", "``", "```", "~~~", "*", "**", "_", "\\", "[", "]", "(", ")", "]()", "!", "@", "#", "/", ":", "$$", "&"),
    *("<img src=x>", "</details>", "<!--", "[x] ", "[ ] ", "[a]: /b", "[a](/b)", "![a](/b)", "<https://a.example>"),
    *("https://a.example/issues/3", "www.a.example", "fixes ", "GH-", "/merge", "&#64;", "&#35;", "&#10;", "mermaid"),
]


def quote(text, most=10_000, secrets=()):
    return quoted(text, Escaper(Redactor(secrets)), most)


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_nothing_in_a_quote_is_live_and_nothing_leaks_out_of_it(text):
    written = quote(text)
    page = FORGE.render(f"{written}\n\nOurs")
    assert page.endswith("<p>Ours</p>\n")
    assert set(re.findall(r"</?(\w+)", page)) <= HARMLESS
    assert page.count("<details>") == page.count("</details>")
    assert all(re.match("$|>|</?details>", line) for line in written.split("\n"))
    assert not re.search(
        r"@\w|[#!][0-9]|(?<![a-z0-9])GH-[0-9]|/issues/[0-9]|(?m:^[> ]*/merge)|language-mermaid", written + page
    )
    prose = html.unescape(re.sub(r"(?s)<code.*?</code>", " ", page))
    assert not re.search(r"://|www\.|\[\[|<li>\s*(<p>)?\[[ x]\]", prose)


@pytest.mark.parametrize(
    ("text", "rendered"),
    [
        ("A *b* **c** `d<e>` snake_case", "A <em>b</em> <strong>c</strong> <code>d&lt;e&gt;</code> snake_case"),
        ("- a\n  - b\n- c", "<ul><li>a<ul><li>b</li></ul></li><li>c</li></ul>"),
        ("3. a\n4. b", '<ol start="3"><li>a</li><li>b</li></ol>'),
        ("```python\nif a < b:\n    c()", '<code class="language-python">if a &lt; b:    c()</code>'),
        ("## Verification", "<strong>Verification</strong>"),
        ("See [this](https://a.example/b).", "See this (<code>https://a.example/b</code>)."),
        ("a|b\n-|-\nc|`d`", "<td>c</td><td><code>d</code></td>"),
    ],
)
def test_ordinary_markdown_renders(text, rendered):
    assert rendered in FORGE.render(quote(text)).replace("\n", "")


@pytest.mark.parametrize(
    "text", ["a\n\n" * 9000, "<" * 90_000, "*" * 4000 + "a" + "*" * 4000, "> - " * 3000, "é" * 9000]
)
def test_long_text_is_folded_or_cut_to_its_limit(text):
    assert len(quote(text, 3000).encode()) <= 3000


def test_secret_is_hidden_however_it_is_written():
    written = quote(f"my*own*secret &#103;hp_{'a1B2' * 9}(/elsewhere)", secrets=["my*own*secret"])
    assert FORGE.render(written).count("[redacted]") == 2


def test_long_list_is_folded_between_its_items():
    shown, _, rest = quote("".join(f"- item {number}\n" for number in range(30))).partition("<details>")
    assert (shown.count("> - item"), rest.count("> - item")) == (16, 14)
