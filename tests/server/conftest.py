import pytest

from tests.server.serving import Served


@pytest.fixture(scope="session")
def served(shared):
    with Served(shared) as server:
        yield server


@pytest.fixture
def api(served):
    """An operator of one new scope."""
    return served.caller("operator")
