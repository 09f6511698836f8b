"""The write workflow's step that draws facts from a turn, and cuts it into passages."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from ebbtide.core import scopes
from ebbtide.core.facts.rules import keeping, quoting, statements
from ebbtide.core.log import Log
from ebbtide.core.memories import mentions, read, states, write
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View
from ebbtide.domain import pieces
from ebbtide.domain.draft import FactDraft
from ebbtide.domain.records import Memory
from ebbtide.domain.strategies import FACT, PASSAGE
from ebbtide.domain.tags import Tag
from ebbtide.errors import Unavailable
from ebbtide.stores.language_model import UnusableReply

log = Log(__name__)

TAGGED_CHARS = 420
# Of a long turn, this many pieces are read at each end. People say things around what they paste.
PIECES_AT_EACH_END = 5
MAX_FACTS = 24

_THIS_AND_PREVIOUS = f"""{read.LIVE} AND m.seq IN (
    SELECT near.seq FROM memory t JOIN memory near ON near.scope_id = t.scope_id AND near.thread = t.thread
    WHERE t.id = %(id)s AND near.turn BETWEEN t.turn - 1 AND t.turn)"""
_DONE = f"""SELECT EXISTS (SELECT FROM edge e JOIN memory m ON m.id = e.memory_id
    WHERE e.source_id = %(id)s AND e.position = 1 AND {read.IS_EXCERPT})"""
_HELD = """SELECT erased_at IS NULL AND NOT EXISTS (SELECT FROM visible WHERE id = %(id)s)
    FROM memory WHERE id = %(id)s"""


@dataclass(frozen=True)
class _Exchange:
    turn: Memory
    previous: Memory | None

    @property
    def question(self) -> str:
        asked = self.previous and self.previous.speaker != self.turn.speaker
        return pieces.closing_question(self.previous.text) if self.previous and asked else ""


def extract(rt: Runtime, scope_id: UUID, turn_id: UUID) -> None:
    """Running it again changes nothing."""
    with scopes.reading(rt, scope_id) as view:
        exchange = _read(view, turn_id)
    if exchange and exchange.turn.role != "user" and len(exchange.turn.text) <= pieces.LONG_CHARS:
        return
    tags, model = _tags(rt, exchange) if exchange and exchange.turn.role == "user" else ([], "")
    with scopes.locked(rt, scope_id) as tx:
        now = _read(tx, turn_id)
        if now is None or exchange is None or now.question != exchange.question:
            # Held or forgotten while the model ran. The queue keeps a held turn's work for an undo.
            if now or tx.value(_HELD, id=turn_id):
                states.enqueue(tx, [turn_id], "extract")
            return
        if tx.value(_DONE, id=turn_id):
            return
        _write_passages(tx, now.turn)
        facts = [each.id for each in write.write(tx, _facts(now, _worth_keeping(tx, now, tags)))]
        if facts:
            states.record(tx, facts, "extracted", "turn", {"model": model})
        if now.turn.role == "user" and tx.policy.detect_changes and len(now.turn.text) <= TAGGED_CHARS:
            # It may end a fact in words that the tagger missed. Queued, so that this comes after its own facts.
            states.enqueue(tx, [turn_id], "detect")


def _write_passages(tx: View, turn: Memory) -> None:
    drafts = [_part(turn, text=text, kind="episodic", strategy=PASSAGE) for text in keeping.passages(turn)]
    ids = [each.id for each in write.write(tx, drafts)]
    if turn.tier != "hot":  # A large import can be demoted before it is read.
        states.change(tx, ids, "demoted", "follows-source", {"to": turn.tier}, tier=turn.tier)


def _read(view: View, turn_id: UUID) -> _Exchange | None:
    found = {UUID(each.id): each for each in read.select(view, _THIS_AND_PREVIOUS, id=turn_id).values()}
    turn = found.pop(turn_id, None)
    return _Exchange(turn, next(iter(found.values()), None)) if turn else None


def _tags(rt: Runtime, exchange: _Exchange) -> tuple[list[Tag], str]:
    """The tags and who found them: the language model if there is one and it answers, or else the tagger."""
    parts = pieces.split(exchange.turn.text, TAGGED_CHARS)
    del parts[PIECES_AT_EACH_END:-PIECES_AT_EACH_END]
    if model := rt.language_model:
        text = "\n".join(parts)
        try:
            reply = model.ask(quoting.INSTRUCTIONS, quoting.shown(text, exchange.question), quoting.SCHEMA)
            if (believed := quoting.believed(reply, text, exchange.question)) is not None:
                return believed, model.name
            raise UnusableReply("Its reply is malformed.")
        except (Unavailable, UnusableReply) as error:
            log.warning("did without the language model", code=error.code, problem=str(error))
    questions = [exchange.question, *[""] * (len(parts) - 1)]
    return [
        tag for each in zip(parts, questions, strict=True) for tag in rt.tagger.tag(*each)
    ], rt.tagger.version


def _worth_keeping(view: View, exchange: _Exchange, tags: list[Tag]) -> Iterator[Tag]:
    for tag in filter(partial(keeping.states_a_fact, exchange.turn, exchange.previous), tags):
        # "Dale thinks I'm nuts" does not say who Dale is. If an earlier turn did, a guess can only do harm.
        guess = tag.mood == "holds" and tag.sureness < keeping.SURE
        if not (guess and mentions.is_known(view, exchange.turn.speaker, tag.value)):
            yield tag


def _facts(exchange: _Exchange, tags: Iterable[Tag]) -> list[FactDraft]:
    turn, drafts = exchange.turn, {}
    for tag in tags:
        statement = statements.state(tag, (turn.speaker or "user")[: keeping.MAX_QUOTE_CHARS])
        sources = [turn, exchange.previous] if tag.uses_question else [turn]
        drafts[statement.text] = _part(
            turn, **statement._asdict(), value=tag.value, sources=sources, strategy=FACT
        )
    return list(drafts.values())[:MAX_FACTS]


def _part(turn: Memory, **own: Any) -> FactDraft:
    """It has its turn's metadata and session, so that a filter which admits the turn admits it too."""
    shared = {name: getattr(turn, name) for name in ("role", "speaker", "session", "metadata", "confidence")}
    return FactDraft.model_validate({**shared, "at": turn.valid_from, "sources": [turn], **own})
