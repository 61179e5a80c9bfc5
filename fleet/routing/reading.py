"""A task's own prose, apart from the template, code, logs and links around it."""

from fleet.model.frozen import frozen
from fleet.routing.markup import extract_blocks, shows_failure, strip_markup
from fleet.routing.template import IssueForm

INTENT_LENGTH = 500

_MAX_READ = 32_000
_MAX_PROSE = 6000
_MAX_RAW = 1500


@frozen
class ParsedTask:
    title: str
    """The title in its own letter case, with each code span replaced by the word CODE and each URL removed."""
    prose: str
    """The body, cleaned likewise, and without comments, template text, code blocks and logs. It may be cut short."""
    longest_code: int
    """The length of the longest code block."""
    has_trace: bool
    """Whether there is a stack trace or an error message in its code or logs."""
    length: int
    """The length of the whole text, as it was written."""
    headings: tuple[str, ...] = ()
    """Headings and a form's prompts, in lower case."""
    choices: tuple[str, ...] = ()
    """Ticked options, and answers to a form's question about the type of the issue, in lower case."""
    raw_title: str = ""
    raw_body: str = ""
    """The start of the body as written, like `raw_title`. Both are for the trained model, never for keyword rules."""

    @property
    def intent(self) -> str:
        """The title and the start of the prose, which is where a task says what it wants."""
        return f"{self.title}\n{self.prose[:INTENT_LENGTH]}".strip()[:INTENT_LENGTH]


def read(title: str, body: str = "") -> ParsedTask:
    heading, title_blocks = extract_blocks(_with_unix_newlines(title).lstrip("\n"))
    text, blocks = extract_blocks(_with_unix_newlines(body).lstrip("\n"))
    form = IssueForm()
    # The first line is the request itself, even if it looks like a log or a prompt.
    first, _, rest = heading.partition("\n")
    form.parse(rest)
    own_title = "\n".join([strip_markup(first), *form.prose])
    form.prose.clear()
    form.parse(text)
    code = [*title_blocks, *blocks, *form.code]
    return ParsedTask(
        own_title.strip()[:_MAX_PROSE],
        "\n".join(form.prose)[:_MAX_PROSE],
        max(map(len, code), default=0),
        shows_failure("\n".join(code)),
        len(title) + len(body),
        tuple(form.headings),
        tuple(form.choices),
        title[:INTENT_LENGTH],
        body[:_MAX_RAW],
    )


def _with_unix_newlines(text: str) -> str:
    text = text[:_MAX_READ]
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
