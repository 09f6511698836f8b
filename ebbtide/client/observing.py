"""A scope's verb for storing a conversation."""

from collections.abc import Iterable, Mapping
from typing import Any

from ebbtide.client.session import Session
from ebbtide.core import recall
from ebbtide.core.memories import write
from ebbtide.core.scopes import ScopeRef
from ebbtide.domain.messages import turns
from ebbtide.domain.records import Memory
from ebbtide.errors import Refused


class Observing:
    _session: Session
    _ref: ScopeRef

    def observe(self, messages: Iterable[Mapping[str, Any]], *, session: str | None = None) -> list[Memory]:
        """Store chat messages as turns. A worker then finds the facts in them, and what those replace.

        Each has `role` and `content`, and may have `name`, `at`, `id` and `metadata`. One with an `id` is
        stored once in its session, however often it is sent, and is left out once forgotten or retracted.
        """
        drafts = turns(messages, session)
        if not drafts:
            return []
        recall.expect(self._session.unprepared(), self._ref, [draft.text for draft in drafts])
        with self._session.changing(self._ref, create=True) as tx:
            try:
                results = write.write(tx, drafts)
            except Refused:
                raise Refused(
                    "A message has the `id` of an earlier one in this session, and other content. "
                    "Give an edited message a new id. Nothing was written."
                ) from None
            found = write.memories(tx, results)
        ids = dict.fromkeys(each.id for each in results)
        return [found[each] for each in ids if each in found and not found[each].deleted_at]
