import gc
import signal
import zlib
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings

from tests.support.fleet import Fleet
from tests.support.postgres import postgres_server
from tests.support.toolchains import GITS, use_git
from tests.support.warm import warm_server

pytest_plugins = ["tests.support.browser"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and every command that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _warm_server_on_the_usual_network():
    """Started by a test that has a network of its own, it would stay there, out of reach of any database."""
    with warm_server():
        yield


def pytest_addoption(parser):
    parser.addoption("--no-forks", action="store_true", help="Start the installed command for every `Fleet.run`.")
    parser.addoption("--trackers", help="Run the shared tracker tests on `all` setups, or on these: `gitea,gitlab`.")


def pytest_collection_finish():
    gc.freeze()  # Or every search for garbage would go through all the modules and tests again.


@pytest.fixture(autouse=True)
def _forks_or_the_installed_command(request):
    """The command line's own tests start the installed command, and so does one in ten of the rest, chosen by name."""
    is_chosen = request.path.parent.name == "cli" or zlib.crc32(request.node.name.encode()) % 10 == 0
    Fleet.may_fork = not (is_chosen or request.config.getoption("--no-forks"))


@pytest.fixture
def fleet(request, tmp_path):
    with ExitStack() as stack:
        # Codex's sandbox has a /dev of its own, and sees nothing in /dev/shm.
        if request.path.name == "test_real_agents.py" and tmp_path.is_relative_to("/dev"):
            tmp_path = Path(stack.enter_context(TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        yield stack.enter_context(Fleet(tmp_path))


@pytest.fixture(params=GITS)
def each_git(fleet, request):
    use_git(fleet, request.param)


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def database_url(postgres):
    with postgres.database() as url:
        yield url
