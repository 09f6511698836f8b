"""One scope's memory."""

from ebbtide.client.cache import Cache
from ebbtide.client.governing import Governing
from ebbtide.client.looking import Looking
from ebbtide.client.maintaining import Maintaining
from ebbtide.client.remembering import Remembering
from ebbtide.client.session import Session
from ebbtide.core.scopes import NO_SCOPE, ScopeRef


class Scope(Remembering, Looking, Governing, Maintaining):
    """Made by `Client.scope`. It sees and changes nothing of any other scope."""

    def __init__(self, session: Session, ref: ScopeRef) -> None:
        self._session, self._ref = session, ref
        self.cache = Cache(session, ref)

    @property
    def id(self) -> str | None:
        """The opaque id that Temporal, receipts and audit rows show. None until something is written."""
        with self._session.reading(self._ref) as view:
            return None if view.id == NO_SCOPE else str(view.id)
