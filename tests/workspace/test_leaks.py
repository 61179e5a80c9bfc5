import pytest

from fleet.workspace.leaks import holds_a_secret


def key(notification):
    return f"-----BEGIN {'RSA PRIVATE'} KEY-----\n{'A' * 64}\n{notification * 64}\n-----END RSA PRIVATE KEY-----\n"


@pytest.mark.parametrize(("added", "is_a_leak"), [(key("B"), False), (key("C"), True)], ids=["copy", "another"])
def test_key_that_the_base_has_excuses_only_itself(fleet, added, is_a_leak):
    remote = fleet.remote(files={"dummy.pem": key("B")})
    base = remote.git("rev-parse", "main")
    assert holds_a_secret(remote.clone, base, remote.push({"new.pem": added}), ()) is is_a_leak
