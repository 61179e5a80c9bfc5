import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.model.secrets import _SHAPES, Redactor, holds_credential
from fleet.worker.child import Output
from fleet.worker.log import CappedLog
from fleet.worker.log_redactor import LogRedactor

BODY = "a1B2c3D4" * 5


@pytest.mark.parametrize(
    "secret",
    [
        *(f"{prefix}{BODY}" for prefix in ("ghp_", "github_pat_", "glpat-", "sk-ant-", "sk-", "xoxb-", "hf_", "AIza")),
        *(f"sk-{kind}-{BODY}" for kind in ("or-v1", "svcacct", "admin")),
        f"DEPLOY_TOKEN={BODY}",
        f"https://me:{BODY}@example.org",
        f"https://example.org/?access_token={BODY}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}==\n",
        'known "value"',
    ],
)
def test_secret_is_hidden_in_text_and_inside_json_which_stays_json(secret):
    redactor = Redactor(['known "value"'])
    text = f'one\n{secret} "two"'
    for hidden in (redactor.text(text), json.loads(LogRedactor(redactor).redact(json.dumps(text).encode()))):
        assert BODY[:16] not in hidden
        assert "value" not in hidden
        assert hidden.startswith("one\n")
        assert hidden.endswith(' "two"')


def test_name_that_starts_like_a_key_is_not_a_credential():
    assert not holds_credential("repo: acme/sk-admin-dashboard-and-monthly-reports")


@pytest.mark.parametrize("shape", _SHAPES)
@settings(max_examples=25)
@given(data=st.data())
def test_looking_for_clues_first_misses_no_shape(shape, data):
    body = re.sub(r"^\(\?:\\b.*?\)\)|^\(\?<=.*?\)|\(\?=@\)$", "", shape)  # Hypothesis is poor at lookarounds.
    secret = data.draw(st.from_regex(f"(?a){body}", fullmatch=True))
    for before in ("", " ", "\\n", "\x1b[1m", "://", "?", "&", "A_TOKEN=", "SECRET=", "API_KEY=", "PASSWORD="):
        for text in (f"{before}{secret}", f"{before}{secret}@"):
            assert LogRedactor(Redactor()).redact(text.encode()) == Redactor().text(text).encode()


@given(st.integers(0, 4000), st.integers(0, 1000), st.integers(1, 50))
def test_secret_is_hidden_wherever_reads_and_the_cap_cut_the_output(tmp_path_factory, before, after, read_size):
    path = tmp_path_factory.mktemp("log") / "agent.log"
    data = b"." * before + b" QWERTZUIOP " + b"." * after
    output = Output(CappedLog(path, 2000, Redactor(["QWERTZUIOP"])))
    for start in range(0, len(data), read_size):
        output.take(data[start : start + read_size])
    output.close()
    assert not set(path.read_bytes()) & set(b"QWERTZUIOP")


KEY_BODY = ["QWXZ" * 16] * 20 + ["QWXZQW=="]


def key_lines(kind="RSA PRIVATE KEY", headers=()):
    return [f"-----BEGIN {kind}-----", *headers, *KEY_BODY, f"-----END {kind}-----"]


def logged(path, lines, cap=100_000):
    log = CappedLog(path, cap, Redactor())
    for line in lines:
        log.write(line.encode())
    log.close()
    return path.read_text()


@pytest.mark.parametrize("form", ["{}\n", "{}\r\n", "web-1  | {}\n", "10:15:00 {}\n"])
@pytest.mark.parametrize(
    "key",
    [
        key_lines(),
        key_lines(headers=("Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0123", "")),
        key_lines("PGP PRIVATE KEY BLOCK", headers=("",)),
        [" ".join(key_lines())],
    ],
    ids=["plain", "encrypted", "pgp", "one line"],
)
def test_private_key_is_hidden_when_it_is_printed_a_line_at_a_time(tmp_path, key, form):
    after = f"commit {'a' * 40} is next"
    lines = [form.format(line) for line in (*key, "", after)]
    for text in (logged(tmp_path / "log", lines), Redactor().text("".join(lines))):
        assert "QW" not in text
        assert after in text


def test_private_key_with_numbered_lines_is_hidden_inside_json_which_stays_json(tmp_path):
    listing = "".join(f"{number}\N{RIGHTWARDS ARROW}{line}\n" for number, line in enumerate(key_lines()))
    text = json.loads(logged(tmp_path / "log", [json.dumps({"text": listing}) + "\n"]))["text"]
    assert "QW" not in text
    assert "\n7\N{RIGHTWARDS ARROW}[redacted]\n" in text


def test_private_key_is_hidden_when_the_cap_drops_its_first_line(tmp_path):
    text = logged(tmp_path / "log", [f"{line}\n" for line in (*["filler"] * 500, *key_lines())], cap=800)
    assert "bytes dropped here" in text
    assert "QW" not in text
