"""Having the language model draw facts, and propose preferences, from the episodes that it has not read.

The `unread` table is the list of work, so whatever the model fails to do is there for a later run.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from ebbtide.core.memories import proposals, read, states, write
from ebbtide.core.nightly import asking
from ebbtide.core.nightly.rules import claims
from ebbtide.core.nightly.rules.summaries import Sentence
from ebbtide.core.nightly.survey import Chore, Survey, finds
from ebbtide.core.nightly.visit import STAYING, Pages, Visit, too_old
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import View
from ebbtide.domain.checks import validated
from ebbtide.domain.draft import Draft
from ebbtide.domain.records import Memory
from ebbtide.domain.strategies import EXTRACTION, MODEL_INFERRED
from ebbtide.errors import Unavailable
from ebbtide.stores.language_model import UnusableReply

EPISODES_PER_PROMPT = 20
MAX_TRIES = 3
# Below a statement's default, so that what was said outranks what was read into it.
CONFIDENCE = 0.6
_SEQS_PER_PAGE = 5_000
_KINDS = {"facts": "semantic", "preferences": "preference"}

# A held episode waits: an undo lets it be read, and after an erasure it is dropped.
_WAITING = """FROM unread u WHERE u.scope_id = %(scope)s AND (
    SELECT m.erased_at IS NOT NULL OR EXISTS (SELECT FROM visible WHERE id = m.id)
    FROM memory m WHERE m.scope_id = %(scope)s AND m.seq = u.seq)"""
_DUE = f"{_WAITING} AND (u.tried_at IS NULL OR u.tried_at < %(now)s)"
# Of a scope's row: whether the model has anything left to read.
WAITS = f"extracted_upto < last_seq OR {finds(_WAITING)}"
# What a fact would outlast is no input. Nor is the evidence of one that was taken back, or it would return.
# A turn with a role gave its facts when it was written, and what an assistant says is no fact about anyone.
_INPUTS = f"""
m.seq = ANY(%(seqs)s::bigint[]) AND c.role IS NULL AND c.text NOT ILIKE 'assistant:%%'
AND m.status = 'active' AND m.expires_at IS NULL AND {STAYING} AND NOT EXISTS (
    SELECT FROM edge e JOIN memory fact ON fact.id = e.memory_id JOIN event ON event.memory_id = fact.id
    WHERE e.source_id = m.id AND event.action = 'extracted' AND event.detail -> 'cites' ? m.id::text
      AND (fact.deleted_at IS NOT NULL OR fact.status <> 'active'
           OR EXISTS (SELECT FROM hold WHERE memory_id = fact.id AND active AND target)) OFFSET 0)
ORDER BY m.seq"""


def run(visit: Visit) -> Pages:
    if visit.rehearsal or (model := visit.rt.language_model) is None:
        return
    while _list_new_episodes(visit):
        yield {}
    while True:
        with visit.reading() as view:
            seqs = view.column(f"SELECT u.seq {_DUE} ORDER BY u.seq LIMIT {EPISODES_PER_PROMPT}")
            episodes = _inputs(view, seqs)
        if not seqs:
            return
        try:
            found = asking.ask(model, claims.EXTRACT, list(episodes.values())) if episodes else {}
        except UnusableReply:
            found = None
        except Unavailable:
            yield {"model_unavailable": 1}
            return
        yield _conclude(visit, model.name, seqs, episodes, found)


def _needed_in(survey: Survey) -> set[UUID]:
    return survey.where(WAITS) if survey.rt.language_model else set()


CHORE = Chore(run, _needed_in)


def read_again(rt: Runtime, episodes: Sequence[Memory]) -> None:
    """The strategy of an extracted memory. It leaves the work to the night, so no retraction waits for a model."""
    with rt.db.connect() as sql:
        sql.execute(
            """INSERT INTO unread (scope_id, seq) SELECT scope_id, seq FROM memory
               WHERE id = ANY(%(ids)s) AND turn IS NOT NULL ORDER BY seq ON CONFLICT DO NOTHING""",
            ids=[UUID(each.id) for each in episodes],
        )


def _list_new_episodes(visit: Visit) -> bool:
    with visit.locked() as tx:
        after = tx.value("SELECT extracted_upto FROM scope WHERE id = %(scope)s") or 0
        upto = min(after + _SEQS_PER_PAGE, tx.last_seq)
        tx.execute(
            """WITH listed AS (
                   INSERT INTO unread (scope_id, seq) SELECT scope_id, seq FROM memory
                   WHERE scope_id = %(scope)s AND seq > %(after)s AND seq <= %(upto)s
                     AND turn IS NOT NULL AND roots = ARRAY[seq] ON CONFLICT DO NOTHING)
               UPDATE scope SET extracted_upto = %(upto)s WHERE id = %(scope)s""",
            after=after,
            upto=upto,
        )
    return upto < tx.last_seq


def _inputs(view: View, seqs: list[int]) -> dict[int, Memory]:
    return read.select(view, _INPUTS, seqs=seqs, too_old=too_old(view))


def _conclude(
    visit: Visit,
    model: str,
    seqs: list[int],
    episodes: dict[int, Memory],
    found: dict[str, list[Sentence]] | None,
) -> dict[str, int]:
    with visit.locked() as tx:
        # A retraction, or another run, may have come while the model was thinking.
        due = tx.column(f"SELECT u.seq {_DUE} AND u.seq = ANY(%(seqs)s::bigint[])", seqs=seqs)
        if len(due) < len(seqs) or _inputs(tx, seqs).keys() != episodes.keys():
            return {}
        if found is None:
            _put_off(tx, episodes)
            return {"model_unusable": 1}
        for name, sentences in found.items():
            for sentence in sentences:
                _publish(tx, _KINDS[name], sentence, list(episodes.values()), model)
        tx.execute(
            "DELETE FROM unread WHERE scope_id = %(scope)s AND seq = ANY(%(seqs)s::bigint[])", seqs=seqs
        )
    return {"extracted": sum(map(len, found.values()))}


def _put_off(tx: View, episodes: dict[int, Memory]) -> None:
    these = "scope_id = %(scope)s AND seq = ANY(%(seqs)s::bigint[])"
    tx.execute(f"UPDATE unread SET tries = tries + 1, tried_at = %(now)s WHERE {these}", seqs=list(episodes))
    spent = tx.column(
        f"DELETE FROM unread WHERE {these} AND tries >= {MAX_TRIES} RETURNING seq", seqs=list(episodes)
    )
    states.record(tx, [UUID(episodes[seq].id) for seq in spent], "not-extracted", UnusableReply.code)


def _publish(tx: View, kind: str, claim: Sentence, shown: list[Memory], model: str) -> None:
    cited = [each for each in shown if each.id in claim.sources]
    arguments: dict[str, Any] = {
        "text": claim.text,
        "kind": kind,
        "sources": claims.drawn_from(claim, shown),
        "strategy": EXTRACTION,
        "at": max(each.valid_from for each in cited),
        "confidence": min(CONFIDENCE, max(each.confidence for each in cited)),
        "metadata": {"sentences": [{"text": claim.text, "sources": claim.sources}], "model": model},
    }
    memory_id = write.write(tx, [validated(Draft, arguments)])[0].id
    states.record(tx, [memory_id], "extracted", kind, {"cites": claim.sources})
    if kind == "preference":
        proposals.propose(tx, "review", memory_id, MODEL_INFERRED)
