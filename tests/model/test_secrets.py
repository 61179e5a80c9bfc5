import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.model.secrets import _SHAPES, CREDENTIAL, HIDDEN, Redactor, redact
from fleet.worker.child import Output
from fleet.worker.log import CappedLog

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
    for hidden in (redactor.text(text), json.loads(redactor.data(json.dumps(text).encode()))):
        assert BODY[:16] not in hidden
        assert "value" not in hidden
        assert hidden.startswith("one\n")
        assert hidden.endswith(' "two"')


def test_name_that_starts_like_a_key_is_not_a_credential():
    assert not CREDENTIAL.search("repo: acme/sk-admin-dashboard-and-monthly-reports")


@pytest.mark.parametrize("shape", _SHAPES)
@settings(max_examples=25)
@given(data=st.data())
def test_looking_for_clues_first_misses_no_shape(shape, data):
    body = re.sub(r"^\(\?:\\b.*?\)\)|^\(\?<=.*?\)|\(\?=@\)$", "", shape)  # Hypothesis is poor at lookarounds.
    secret = data.draw(st.from_regex(body, fullmatch=True))
    for before in ("", " ", "\\n", "://", "?", "&", "A_TOKEN=", "SECRET=", "API_KEY=", "PASSWORD="):
        for text in (f"{before}{secret}", f"{before}{secret}@"):
            assert redact(text) == CREDENTIAL.sub(HIDDEN, text)


@given(st.integers(0, 4000), st.integers(0, 1000), st.integers(1, 50))
def test_secret_is_hidden_wherever_reads_and_the_cap_cut_the_output(tmp_path_factory, before, after, read_size):
    path = tmp_path_factory.mktemp("log") / "agent.log"
    data = b"." * before + b" QWERTZUIOP " + b"." * after
    output = Output(CappedLog(path, 2000, Redactor(["QWERTZUIOP"])))
    for start in range(0, len(data), read_size):
        output.take(data[start : start + read_size])
    output.close()
    assert not set(path.read_bytes()) & set(b"QWERTZUIOP")
