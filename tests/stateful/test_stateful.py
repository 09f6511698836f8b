"""A short run of the stateful test. `make chaos` makes a long one."""

import pytest

from ebbtide.core.memories import tombstones
from tests.stateful.run import Run, Violation


def test_a_scope_agrees_with_the_model_whatever_the_order_of_its_verbs(servers):
    run = Run(servers).make(500)
    assert run.operations >= 500 and run.compared


def test_it_notices_a_receipt_for_text_that_is_still_stored(servers, monkeypatch):
    monkeypatch.setattr(tombstones, "CONTENT_TABLES", ("keyword", "embedding"))

    with pytest.raises(Violation, match="no store keeps a retracted mark"):
        # A key that outlives its erasure breaks another promise, and may do so first.
        Run(servers, without=("retract_key",)).make(500)
