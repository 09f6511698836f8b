"""The SQLModel tables. Each column declares what retraction does to it (see `columns`)."""

from ebbtide.models import content, everywhere, memories, nights, operations, retractions, tokens
from ebbtide.models.columns import Table

__all__ = ["content", "everywhere", "memories", "metadata", "nights", "operations", "retractions", "tokens"]

metadata = Table.metadata
