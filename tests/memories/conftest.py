import pytest


@pytest.fixture
def memory(memory):
    """These tests are about what callers say, so the detector stays out of it."""
    memory.set_policy(detect_changes=False)
    return memory
