import yaml

from fleet.model.follow_up import Round
from fleet.model.runs import Outcome
from fleet.trackers.proposal.compose import Background
from fleet.trackers.proposal.reply import write_reply
from tests.support.builders import a_run
from tests.support.proposals import FORGE, proposal

HOSTS = ("www.example.com", "[2001:db8::1]:8443")


def allowed_by(body):
    """The hosts in the snippet, none of which may be anywhere else."""
    (snippet,) = (token.content for token in FORGE.parse(body) if token.info == "yaml")
    assert "example" not in body.replace(snippet, "")
    assert "only those that you recognise" in body
    return tuple(yaml.safe_load(snippet)["sandbox"]["allow_hosts"])


def test_pull_request_and_reply_give_the_setting_that_allows_what_was_blocked():
    assert "sandbox" not in proposal().body
    assert allowed_by(proposal(blocked_hosts=HOSTS).body) == HOSTS
    run = a_run("r", "org/api", outcome=Outcome.VERIFY_FAILED, blocked_hosts=HOSTS)
    assert allowed_by(write_reply(Round((), failure="the checks failed"), run, "", ())) == HOSTS


def test_a_name_that_holds_a_secret_is_only_counted():
    hosts = (*HOSTS, "madeupsecret1.example.org")
    body = proposal(blocked_hosts=hosts, background=Background(secrets=("MadeUpSecret1",))).body
    assert allowed_by(body) == HOSTS
    assert "Not shown here: 1 host." in body
