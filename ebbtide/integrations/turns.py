"""One turn of an agent, in no framework's terms: memory for each model call, then storing what was said."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

from ebbtide import AsyncScope, Hits, InvalidInput, Memory, NotFound, Refused, Scope, Unavailable
from ebbtide.client.scope import opened
from ebbtide.core.log import Log
from ebbtide.core.recall.request import MAX_K, Request
from ebbtide.core.retraction import progress
from ebbtide.domain import english, prompt, terms
from ebbtide.domain.checks import MAX_TEXT_CHARS, validated

AnyScope = Scope | AsyncScope | None

_RECALL = {"k": 5, "token_budget": 1_000}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_COMMON = frozenset(terms.stems([*english.FUNCTION_WORDS, *english.PLEASANTRIES]))

log = Log(__name__)


def blocking(scope: AnyScope) -> Scope | None:
    """What an application's `scope` function gave, checked."""
    if scope is not None and not isinstance(scope, Scope | AsyncScope):
        raise InvalidInput(
            f"`scope` gave a {type(scope).__name__}. Return `client.scope(name)`, or None for no memory."
        )
    return scope._sync if isinstance(scope, AsyncScope) else scope


@dataclass(kw_only=True)
class Turn:
    """Its methods block. Storing it again under the same `id` and `session` adds nothing."""

    id: str
    session: str | None
    said: Sequence[str]
    """The user's new messages. A run that resumes after an approval has none."""
    options: Mapping[str, Any] | None
    required: bool
    _shown: dict[str, Memory] = field(default_factory=dict)
    _prompts: set[str] = field(default_factory=set)
    _retractions: tuple[UUID, int] | None = None

    def recall(self, scope: Scope, last_message: str, history: Collection[str] = ()) -> str:
        """The text for one model call. It is never reused, since a tool may have retracted some of it."""
        query = _storable("\n".join(self.said) or last_message).strip()[-MAX_TEXT_CHARS:]
        with self._outage("recall"):
            self._retractions = self._retractions or _retractions(scope)
            text = self._hits(scope, query, {each.strip() for each in history}).as_prompt()
            self._prompts.add(text)
            return text
        return ""

    def _hits(self, scope: Scope, query: str, history: set[str]) -> Hits:
        """A conversation's own turns match it best, and would fill every slot with what the model has already."""
        options: dict[str, Any] = {**_RECALL, **(self.options or {})}
        asked = validated(Request, options | {"query": query or "?"})
        spare = min(len(history), asked.k, MAX_K - asked.k)
        options |= {"k": asked.k + spare, "token_budget": None}
        found = scope.recall(asked.query, **options)
        # A picture alone finds nothing, but the constraints still hold.
        known = [hit for hit in found if query and hit.text in history and not hit.outdated]
        new = [hit for hit in found if query and hit not in known]
        if asked.token_budget is not None:
            new = prompt.within(asked.token_budget, found.constraints, new)
        self._shown |= {each.id: each for each in (*found.constraints, *known, *new[: asked.k])}
        return Hits(new[: asked.k], constraints=found.constraints)

    def store(self, scope: Scope, output: object) -> None:
        """Observe the user's messages, and the run's output if that is text."""
        pieces = [piece for text in self.said for piece in _pieces(text)]
        messages = [
            {"role": "user", "content": piece, "id": f"{self.id}:{n}"} for n, piece in enumerate(pieces)
        ]
        with self._outage("observe"):
            if self._retractions and self._retractions != _retractions(scope, self._retractions[0]):
                # "Forget my PIN 9137" would put back what the agent's tool has just erased.
                log.warning("a turn is not stored, since its scope had a retraction during the run")
                return
            turns = scope.observe(messages, session=self.session)
            # A message that is left out was retracted since an earlier attempt, and the reply may repeat it.
            if isinstance(output, str) and len(turns) == len(messages):
                self._store_reply(scope, output, turns)

    def _store_reply(self, scope: Scope, reply: str, turns: list[Memory]) -> None:
        for echo in self._prompts:
            reply = reply.replace(echo, "")
        asked = _words("\n".join(self.said))
        for n, piece in enumerate(_pieces(reply)):
            told = _words(piece)
            sources = [each for each in turns if told & _words(each.text)]
            sources += [each for each in self._shown.values() if _repeats(told - asked, each)]
            # An earlier attempt's reply stands, or a source was retracted while the model wrote.
            with suppress(Refused, NotFound):
                scope.remember(
                    piece,
                    kind="episodic",
                    role="assistant",
                    session=self.session,
                    sources=sources,
                    idempotency_key=f"reply:{uuid5(NAMESPACE_OID, repr((self.session, self.id, n)))}",
                )

    @contextmanager
    def _outage(self, step: str) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            if self.required:
                raise
            log.warning("the run goes on without memory", step=step, code=error.code)


def _retractions(scope: Scope, scope_id: UUID | None = None) -> tuple[UUID, int]:
    """The scope's id and their number. After `retract_all` its name leads to another id."""
    session, ref = opened(scope)
    with session.reading(ref) as view:
        return scope_id or view.id, progress.count_for_privacy(view, scope_id or view.id)


def _repeats(told: set[str], memory: Memory) -> bool:
    """One word will do, except from an earlier reply: those are long, and would all chain up."""
    words = _words(memory.text)
    shared = len(told & words)
    return shared > 0 and (memory.role != "assistant" or 3 * shared >= len(words))


def _words(text: str) -> set[str]:
    return set(terms.keywords(text)) - _COMMON


def _storable(text: str) -> str:
    """The user typed it and the model has answered, so a stray byte must not fail the run."""
    return _UNSTORABLE.sub("\ufffd", text)


def _pieces(text: str) -> list[str]:
    pieces = (text[start : start + MAX_TEXT_CHARS].strip() for start in range(0, len(text), MAX_TEXT_CHARS))
    return [_storable(piece) for piece in pieces if piece]
