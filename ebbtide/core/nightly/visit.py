"""What every step of the night shares."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ebbtide.core import scopes
from ebbtide.core.memories.read import LIVE
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.policy import Policy

PAGE = 500
# How long a scope's lock is waited for while other scopes stand in line behind it.
BRIEF_WAIT_MS = 500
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
    wait_ms: int | None = None

    def reading(self) -> AbstractContextManager[View]:
        return nullcontext(self.rehearsal) if self.rehearsal else scopes.reading(self.rt, self.ref, self.now)

    def locked(self) -> AbstractContextManager[View]:
        if self.rehearsal:
            return nullcontext(self.rehearsal)
        return scopes.locked(self.rt, self.ref, self.now, wait_ms=self.wait_ms)


def too_old(view: View) -> datetime | None:
    """What became true at this time or before is past the policy's `max_age`."""
    return _too_old(view.policy, view.now)


def figures(policy: Policy, now: datetime) -> dict[str, Any]:
    """The policy, as the parameters of the night's queries."""
    return {
        "too_old": _too_old(policy, now),
        "hot_cap": policy.hot_cap,
        "warm_cap": policy.warm_cap,
        "retention": policy.noise_retention,
        "noise_importance": policy.noise_importance,
        "protected": policy.protected_importance,
        "review": policy.preference_review,
        "window": policy.recovery_window,
        "life": policy.tombstone_retention,
    }


def _too_old(policy: Policy, now: datetime) -> datetime | None:
    return None if policy.max_age is None else now - policy.max_age
