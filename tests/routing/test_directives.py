"""Properties of what people say outright about a route."""

from hypothesis import example, given
from hypothesis import strategies as st

from fleet.model.routes import Question, Workflow
from fleet.model.routing import FIELDS, TaskText
from fleet.routing.directives import choice_in, stated

CHOICES = st.sampled_from([(name, value) for name, values in FIELDS.items() for value in values])
FORMS = st.sampled_from(["/{} {}", "/{}:{}", "/{}: {}", "Please /{} {}, thanks.", "{}: {}"])
PROSE = st.sampled_from(["", "The export fails.", "See `a/b` and <!-- this -->", "```\ncode\n```", "words " * 8000])
LINE_ENDS = st.sampled_from(["\n", "\r\n"])


def claims(body="", **task_text):
    return [(claim.field, claim.value) for claim in stated(TaskText("Title", body, **task_text))]


@given(CHOICES, FORMS, st.sampled_from([str.lower, str.upper]), PROSE, st.booleans(), LINE_ENDS)
def test_a_directive_is_found_at_either_end_of_any_text(choice, form, case, prose, is_first, line_end):
    paragraphs = [case(form.format(*choice)), prose]
    body = "\n\n".join(paragraphs if is_first else reversed(paragraphs))
    assert claims(body.replace("\n", line_end)) == [choice]


@given(CHOICES, FORMS, st.sampled_from(["`{}`", "> {}", "    {}", "```\n\n{}\n\n```", "~~~\n{}", "<!--\n\n{}\n\n-->"]))
def test_a_quoted_directive_does_not_count(choice, form, quoting):
    assert claims("As in:\n\n" + quoting.format(form.format(*choice))) == []


@given(CHOICES, st.sampled_from(["src/{} {}", "https://host/{}:{}", "/{} {}/more", "/{} {}.py", "name: x\n{}: {}"]))
def test_a_path_or_pasted_yaml_is_no_directive(choice, form):
    assert claims(form.format(*choice)) == []


@given(CHOICES, FORMS)
def test_an_outsider_directs_nothing(choice, form):
    assert claims(form.format(*choice), author_is_trusted=False) == []


@given(st.lists(CHOICES, min_size=1, max_size=20))
def test_the_last_directive_of_a_text_is_the_strongest(choices):
    assert claims("\n".join(f"/{name} {value}" for name, value in choices))[0] == choices[-1]


NAMES = st.sampled_from([*FIELDS, "t", "Kind", "\u212aind", "th\u0131nk", "ctx"])
VALUES = CHOICES.map(lambda choice: choice[1]) | st.text(max_size=2)
PIECES = st.builds(str.format, FORMS, NAMES, VALUES) | st.builds(lambda f, choice: f.format(*choice), FORMS, CHOICES)
SOUP = st.lists(PIECES | st.sampled_from([" ", "\n", "`"]) | st.text(max_size=2), max_size=8).map("".join)


@given(SOUP)
@example("/tier heavy")
def test_any_text_claims_only_allowed_values(text):
    for name, value in claims(text, labels=(text,), comments=(("maintainer", text),)):
        assert isinstance(value, FIELDS[name])
    assert choice_in(text, Question("workflow", "Which?", ("debug", "docs"))) in (None, *Workflow)
