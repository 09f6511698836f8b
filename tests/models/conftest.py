import pytest

from tests.models.endpoint import serving


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


@pytest.fixture
def endpoint(server):
    server.reset()
    return server
