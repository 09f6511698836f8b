from uuid import uuid4

import pytest

from tests.support.command import Command


@pytest.fixture
def run(shared):
    """The command, on a new scope."""
    return Command(shared, f"scope-{uuid4().hex[:8]}")
