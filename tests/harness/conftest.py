import pytest

from tests.support import agents
from tests.support.model_server import model_server


@pytest.fixture
def model(fleet, harness):
    """A scripted model, with the real program of the test's `harness` installed and cut off from all but loopback."""
    with agents.loopback_only(), model_server() as model:
        agents.install(fleet, harness, model.url)
        yield model
