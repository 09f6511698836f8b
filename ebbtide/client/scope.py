"""One scope's memory."""

from ebbtide.client.approvals import Approvals
from ebbtide.client.cache import Cache
from ebbtide.client.maintaining import Maintaining
from ebbtide.client.observing import Observing
from ebbtide.client.reads import Reads
from ebbtide.client.retracting import Retracting
from ebbtide.client.session import Session
from ebbtide.client.writes import Writes
from ebbtide.core.scopes import NO_SCOPE, ScopeRef


class Scope(Observing, Writes, Reads, Retracting, Approvals, Maintaining):
    """Made by `Client.scope`. It sees nothing of any other scope, but for those that it includes."""

    def __init__(self, session: Session, ref: ScopeRef, include: tuple[str, ...] = ()) -> None:
        self._session, self._ref, self._include = session, ref, include
        self.cache = Cache(session, ref, include)

    @property
    def id(self) -> str | None:
        """The opaque id that Temporal, receipts and audit rows show. None until something is written."""
        with self._session.reading(self._ref) as view:
            return None if view.id == NO_SCOPE else str(view.id)


def opened(scope: Scope) -> tuple[Session, ScopeRef]:
    """What import and export work through. It is a function so that `Scope` gains no public name."""
    return scope._session, scope._ref
