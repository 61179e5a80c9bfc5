"""Faults between the fleet and Gitea. Each counts only once a request has met it."""

import signal
import time
from contextlib import ExitStack, suppress

from tests.chaos.faults.log import Effect
from tests.chaos.faults.targets import SEARCH_TIME, NoTargetError, claimed
from tests.chaos.testbed import GIT_TIMEOUT

_WRITE = r"^(POST|PATCH|PUT|DELETE) (?!.*git-upload-pack)"
_CREATION = r"^POST .*/(pulls|comments|git-receive-pack)$"
"""The requests that would make a double if they were simply repeated."""
_ANY = "."


def server_error(bed, log, rng):
    status = rng.choice([500, 502, 503, 504])
    _intercept(bed, rng.choice([_ANY, _WRITE, _WRITE]), lambda request: request.reply(status, {}), rng.randint(1, 3))


def rate_limit(bed, log, rng):
    _intercept(bed, "/api/", lambda request: request.reply(429, {"Retry-After": "2"}))


def error_after_acting(bed, log, rng):
    def handle(request):
        request.forward()
        request.reply(502, {})

    _intercept(bed, rng.choice([_WRITE, _CREATION]), handle)


def lose_reply(bed, log, rng):
    _intercept(bed, rng.choice([_ANY, _WRITE, _CREATION]), lambda request: request.forward())


def delay_reply(bed, log, rng):
    """The forge acts at once, and answers late. At times that is after the fleet has given up."""
    delay = rng.uniform(0.1, 1.3) * GIT_TIMEOUT

    def handle(request):
        answer = request.forward()
        time.sleep(delay)
        request.reply(*answer)

    _intercept(bed, rng.choice([_ANY, _WRITE]), handle)


def delay_request(bed, log, rng):
    """The forge acts late. At times that is after the fleet has given up."""
    delay = rng.uniform(0.5, 1.5) * GIT_TIMEOUT

    def handle(request):
        time.sleep(delay)
        request.reply(*request.forward())

    _intercept(bed, rng.choice([_WRITE, _CREATION]), handle)


def kill_supervisor_before_reply(bed, log, rng):
    """The forge acts, and the supervisor dies before it can record that. In a cluster, all of them do."""

    def handle(request):
        request.forward()
        for node in bed.nodes:
            node.supervisor.kill()

    with claimed(bed, "outage"), log.affecting(bed.nodes, Effect.NO_SUPERVISOR):
        _intercept(bed, _CREATION, handle)


def revoke_token(bed, log, rng):
    """Revoke the fleet's token on Gitea. Then give the nodes a new one and restart them, as their operator would."""
    hub = bed.hub
    with claimed(bed, "token"), ExitStack() as mending:
        revoked, hub.token = hub.token, hub.new_token("bot", "all")
        bed.forge_tokens.append(hub.token)
        hub.revoke_token("bot", revoked)
        for node in bed.nodes:
            mending.callback(_change_token, node, hub.token)
        _intercept(bed, "/api/", lambda request: request.reply(*request.forward()))  # Gitea itself refuses it.
        time.sleep(rng.uniform(0, 4))


def _change_token(node, token):
    with node.locks["supervisor"], suppress(ProcessLookupError):
        node.env = node.env | {"GITEA_TOKEN": token}
        node.supervisor.send_signal(signal.SIGUSR2)


def _intercept(bed, pattern, handle, times=1):
    with bed.proxy.intercepting(pattern, handle, times) as interception:
        if interception.began.wait(2 * SEARCH_TIME):
            time.sleep(0.5 * (times - 1))
    if not interception.began.is_set():
        raise NoTargetError
    interception.ended.wait()
