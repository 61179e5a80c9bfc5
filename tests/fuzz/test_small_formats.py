"""The smaller formats, each against an independent reader or writer."""

import json
import re
import shlex
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fleet.harness.opencode.files import parse_config
from fleet.host.service.env_file import read_env_file
from fleet.model.errors import FleetError
from fleet.model.hours import Hours, parse_hours
from fleet.model.proxies import parse_proxy
from fleet.model.secrets import Redactor, redact
from fleet.worker.log_redactor import LogRedactor
from tests.fuzz.damage import damaged, joined


@pytest.fixture(scope="module")
def env_file(tmp_path_factory):
    return tmp_path_factory.mktemp("env") / "fleet.env"


@given(
    joined(["a", "=", "#", " #", " ", "é", "$X", "'", '"'], 5),
    st.sampled_from(["", "'", '"']),
    st.sampled_from(["A={}", "export A={}", " A={} # it's", 'A={}\t# "old"']),
)
def test_env_file_gives_the_value_that_shlex_reads(env_file, value, mark, form):
    value = re.sub(mark or "[ '\"]|^#", "", value)
    line = form.format(f"{mark}{value}{mark}")
    env_file.write_text(f"# A=old\n{line}\r\n")
    assert f"A={read_env_file(env_file)['A']}" == shlex.split(f"A={mark}{value}{mark}")[0]


JSON = st.recursive(
    joined(["//", "/*", "*/", ",]", ",}", '"', "\\", "\n", "a"], 3) | st.integers(0, 9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "//", '"']), inner, max_size=2),
    max_leaves=5,
)


@given(JSON, st.sampled_from(['// "a', '/* " // */', "/* ,\n] */", ""]), st.sampled_from([",", ""]))
def test_comments_and_trailing_commas_change_nothing_in_an_opencode_config(value, comment, comma):
    text = json.dumps({"a": value}, indent=1)[:-2].replace("\n", f" {comment}\n") + f"{comma} {comment}\n}}"
    assert parse_config(text).raw == {"a": value}


MINUTES = st.integers(0, 23).map(lambda hour: hour * 60) | st.integers(0, 24 * 60 - 1)


def on_the_clock(minute):
    return f"{(minute // 60 - 1) % 12 + 1}:{minute % 60:02}{'am' if minute < 12 * 60 else 'pm'}".replace(":00", "")


@given(MINUTES, MINUTES)
def test_hours_are_read_back_from_either_clock(start, end):
    if start != end:
        assert parse_hours(str(Hours(start, end))) == Hours(start, end)
        assert parse_hours(f"{on_the_clock(start)} to {on_the_clock(end)}") == Hours(start, end)


@given(joined(["s3cret", "@", ":", "/", "%", "#", "://", "é"], 4), st.data())
def test_proxy_password_is_read_back_and_never_shown(password, data):
    url = f"http://me:{quote(password, safe='')}@proxy.test:3128"
    assert parse_proxy("https_proxy", url).login == (b"me", password.encode())
    try:
        shown = repr(parse_proxy("https_proxy", data.draw(damaged(st.just(url), st.sampled_from("@:/[ ")))).port)
    except FleetError as error:
        shown = str(error)
    assert "s3cret" not in shown


SECRETS = ["ghp_" + "a1B2" * 9, "https://me:hunter22@host/", "?token=abc123", "X_TOKEN=" + "q" * 20, "AKIA" + "Q" * 16]


@given(
    st.lists(
        joined([*SECRETS, "-----BEGIN PRIVATE KEY-----", "QUJD", "\n", '"', "\\", "\t", " ", "é", "@"], 5), max_size=3
    )
)
def test_redacted_json_is_still_json_of_the_same_shape(texts):
    assert len(json.loads(redact(json.dumps(texts)))) == len(texts)


COLOURS = joined(["\x1b[0m", "\x1b[01;31m", "\x1b[K", "\x1b[m"], 2)


@given(st.sampled_from([SECRETS[0], SECRETS[-1], "sk-ant-" + "q" * 20]), COLOURS, COLOURS)
@example(SECRETS[0], "\x1b[31m", "")
def test_coloured_token_does_not_reach_a_log(token, before, after):
    line = f"Using {before}{token}{after}\n".encode()
    assert token.encode() not in LogRedactor(Redactor()).redact(line)
