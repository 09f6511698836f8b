"""The next batch is embedded while this one goes to the stores."""

from uuid import UUID

import numpy as np
import pytest

from ebbtide.core import write_queue
from ebbtide.core.index import drift
from ebbtide.core.index.outbox import BATCH
from ebbtide.errors import Unavailable

TEXTS = [f"Locker {number:03} holds a coat" for number in range(2 * BATCH + 3)]


class NotingEmbedder:
    def __init__(self):
        self.embedded, self.refused = [], None

    def embed(self, texts):
        if self.refused in texts:
            raise ValueError
        self.embedded += texts
        return np.ones((len(texts), 4), np.int8)


@pytest.fixture
def embedder():
    return NotingEmbedder()


@pytest.fixture
def site(install, embedder):
    site = install()
    site.rt.embedder = lambda _: embedder
    memory = site.scope()
    memory.remember_many({"text": text, "kind": "episodic"} for text in TEXTS)
    site.drain = lambda: write_queue.drain(site.rt, [UUID(memory.id)])
    return site


def test_each_text_is_embedded_once_even_across_an_outage(site, embedder, monkeypatch):
    def away(*_):
        raise Unavailable("Qdrant", "It is away.")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(site.rt.vectors, "upsert", away)
        site.drain()
    assert sorted(embedder.embedded) == TEXTS[: 2 * BATCH]

    assert [site.drain()["indexed"] for _ in range(4)] == [BATCH, BATCH, 3, 0]
    assert sorted(embedder.embedded) == TEXTS
    assert drift.repair_next_page(site.rt)[0] == 0


def test_a_text_that_fails_ahead_is_counted_in_its_own_batch_alone(site, embedder):
    embedder.refused = TEXTS[BATCH]

    assert [site.drain(), site.drain()] == [{"indexed": BATCH}, {"indexed": BATCH - 1, "postponed": 1}]
    assert site.rows("SELECT attempts FROM outbox WHERE attempts > 0") == [(1,)]
