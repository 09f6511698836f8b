"""Keeping each tier within its cap."""

from uuid import UUID

from ebbtide.core.runtime import Runtime


def relieve_after_write(rt: Runtime, scope_id: UUID) -> int:
    return 0
