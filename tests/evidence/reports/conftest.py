import pytest

from tests.support.runners import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
