"""What the vector index holds of a memory. It stands apart because qdrant-client is slow to import."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID


@dataclass(frozen=True)
class Point:
    id: UUID
    scope_id: UUID
    shelf: int
    vector: Sequence[int] = field(repr=False)
