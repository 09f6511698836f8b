"""What every step of the night shares."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime

from ebbtide.core import scopes
from ebbtide.core.memories.read import LIVE
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View

PAGE = 500
Pages = Iterator[dict[str, int]]

# Live, and not about to be soft-deleted for its age. Counting what is on its way out would leave
# work for a second run. It needs `too_old=too_old(view)`.
STAYING = (
    f"{LIVE} AND (m.valid_from > %(too_old)s OR %(too_old)s::timestamptz IS NULL OR m.kind = 'constraint')"
)


@dataclass(frozen=True)
class Visit:
    """One scope at one time. In a dry run, `rehearsal` is the one transaction, which is rolled back."""

    rt: Runtime
    ref: ScopeRef
    now: datetime
    allow_large_prune: bool = False
    rehearsal: View | None = None

    def reading(self) -> AbstractContextManager[View]:
        return nullcontext(self.rehearsal) if self.rehearsal else scopes.reading(self.rt, self.ref, self.now)

    def locked(self) -> AbstractContextManager[View]:
        return nullcontext(self.rehearsal) if self.rehearsal else scopes.locked(self.rt, self.ref, self.now)


def too_old(view: View) -> datetime | None:
    """What became true at this time or before is past the policy's `max_age`."""
    return None if view.policy.max_age is None else view.now - view.policy.max_age
