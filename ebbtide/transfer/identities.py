"""What an export's ids mean in this stack: whether each is free, taken, or gone for good."""

import re
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from ebbtide.core.memories import write
from ebbtide.core.scopes import View

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

RETRACTIONS = """ARRAY(
    SELECT retraction_id::text FROM hold WHERE memory_id = m.id AND active UNION
    SELECT id::text FROM retraction WHERE scope_id = m.scope_id AND cutoff >= m.seq AND state <> 'undone')"""
_KNOWN = f"""
SELECT m.id, m.scope_id, m.seq, EXISTS (SELECT FROM visible WHERE id = m.id) AS readable, {RETRACTIONS} AS retractions
FROM memory m WHERE m.id = ANY(%(ids)s)
"""


class Identities:
    """A memory keeps its id unless another scope has it. A copy's id comes from it and the scope's name.

    So a second import finds the first one's copies, or their tombstones, also after `retract_all`.
    """

    def __init__(self, view: View, ids: Iterable[UUID], far: Iterable[UUID] = ()) -> None:
        self._view, self._key = view, write.mac_key(view)
        self._known: dict[UUID, Any] = {}
        self._banished: set[UUID] = set()
        self._look_up(list(ids))
        self._copies = {
            each: self.copy_id(each) for each, row in self._known.items() if row.scope_id != view.id
        }
        self._look_up([*self._copies.values(), *far])

    def copy_id(self, original: UUID) -> UUID:
        return UUID(bytes=write.idempotency_mac(self._key, self._view, f"export:{original}")[:16], version=4)

    def here(self, exported: UUID) -> UUID:
        """The id that it has, or will have, in this scope."""
        return self._copies.get(exported, exported)

    def rewritten(self, text: str) -> str:
        return ID.sub(lambda found: str(self.here(UUID(found[0]))), text) if self._copies else text

    def row(self, exported: UUID) -> Any:
        """Its row in this scope, if it has one."""
        row = self._known.get(self.here(exported))
        return row if row and row.scope_id == self._view.id else None

    def is_free(self, exported: UUID) -> bool:
        return self.here(exported) not in self._known

    def is_gone(self, exported: UUID) -> bool:
        """Whether it is erased or held: its copy, if it has one, and else the original."""
        for each in (self.here(exported), exported):
            if each in self._banished:
                return True
            if each in self._known:
                return not self._known[each].readable
        return False

    def retractions(self, exported: UUID) -> set[str]:
        """The retractions that have reached it."""
        row = self._known.get(self.here(exported)) or self._known.get(exported)
        return set(row.retractions) if row else set()

    def _look_up(self, ids: list[UUID]) -> None:
        self._known |= {row.id: row for row in self._view.rows(_KNOWN, ids=ids)}
        self._banished.update(self._view.column("SELECT id FROM banished WHERE id = ANY(%(ids)s)", ids=ids))
