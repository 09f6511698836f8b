"""A recall that changes nothing, with a verdict on each of its slots."""

from collections.abc import Sequence
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ebbtide.core import recall, scopes
from ebbtide.core.recall.rules import context
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.hits import Hit
from ebbtide.errors import InvalidInput, Unavailable

# Each slot is compared with every slot above it.
MAX_SLOTS = 100


def audit(
    rt: Runtime, ref: ScopeRef, query: str, k: int, depth: str | None, include: Sequence[str] = ()
) -> list[context.Slot]:
    if isinstance(k, int) and k > MAX_SLOTS:
        raise InvalidInput(f"k: an audit covers at most {MAX_SLOTS} slots.")
    hits = recall.recall(rt, ref, query, k=k, depth=depth, include=include)
    if hits.unavailable:
        service = "Qdrant" if hits.unavailable[0].startswith("qdrant") else "The embedder"
        raise Unavailable(service, "Without it the slots are not the usual ones. See `ebbtide status`.")
    ids = [UUID(hit.id) for hit in hits]
    with scopes.reading(rt, ref) as view:
        vectors = _unit_vectors(view, ids)
        challengers = view.rows(
            """SELECT p.memory_id::text AS older, p.other_id::text AS newer
               FROM proposal p JOIN visible o ON o.id = p.other_id
               WHERE p.memory_id = ANY(%(ids)s) AND p.state = 'open' ORDER BY o.valid_from""",
            ids=ids,
        )

    def cosine(one: Hit, other: Hit) -> float:
        known = one.id in vectors and other.id in vectors
        return float(vectors[one.id] @ vectors[other.id]) if known else 0.0

    return context.judge(hits, dict(challengers), cosine, view.policy, view.now)


def _unit_vectors(view: View, ids: list[UUID]) -> dict[str, NDArray[np.float32]]:
    rows = view.rows(
        """SELECT m.id::text, e.vector FROM memory m
           JOIN embedding e ON e.scope_id = m.scope_id AND e.seq = m.seq
           WHERE m.id = ANY(%(ids)s) AND e.space_id = (SELECT id FROM space WHERE state = 'active')""",
        ids=ids,
    )
    vectors = {row.id: np.frombuffer(row.vector, np.int8).astype(np.float32) for row in rows}
    return {each: vector / np.linalg.norm(vector).clip(min=1) for each, vector in vectors.items()}
