import pytest

from tests.nightly.support import Clock


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def memory(shared, clock):
    """A new scope on the test's clock, with the detector off."""
    with shared.new_client(clock=clock) as client:
        scope = client.scope(shared.scope()._ref)
        scope.set_policy(detect_changes=False)
        yield scope
