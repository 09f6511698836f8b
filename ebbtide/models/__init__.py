"""The SQLModel tables. Each column declares what retraction does to it (see `columns`)."""

from ebbtide.models import content, memories, operations, retractions, tokens
from ebbtide.models.columns import Table

__all__ = ["content", "memories", "metadata", "operations", "retractions", "tokens"]

metadata = Table.metadata
