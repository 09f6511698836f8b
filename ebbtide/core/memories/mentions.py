"""Where else a conversation says a fact's value: in replies, repeats and summaries."""

from uuid import UUID

from ebbtide.core.index import keywords
from ebbtide.core.scopes import View
from ebbtide.domain import attributes, terms
from ebbtide.domain.shelves import OPEN
from ebbtide.domain.strategies import FACT, PASSAGE

MAX_MENTIONS = 2_000


def said(alias: str) -> str:
    """SQL for when it was said. A fact is stored after later turns, so its turn's seq breaks a tie."""
    return f"({alias}.valid_from, coalesce({alias}.roots[cardinality({alias}.roots)], {alias}.seq))"


# The same words can be the value of another fact: a sister's home, or the town that one grew up in.
_ANOTHER_FACT = """lower({0}.value) = lower(fc.value) AND ({0}.subject <> fc.subject OR (
    {0}.attribute <> fc.attribute AND {0}.attribute = ANY(%(single)s) AND fc.attribute = ANY(%(single)s)))"""

_MENTIONS = f"""
WITH found AS (
    {{holding}}
    UNION SELECT reply.seq FROM edge e JOIN memory t ON t.id = e.source_id
    JOIN memory reply ON reply.scope_id = t.scope_id AND reply.thread = t.thread AND reply.turn = t.turn + 1
    JOIN keyword_{{partition}} k ON k.scope_id = %(scope)s AND k.seq = reply.seq
    WHERE e.memory_id = %(fact)s AND e.position = 1 AND k.terms && %(value)s::bigint[]
      AND k.terms @> %(by_assistant)s::bigint[]
    UNION SELECT p.seq FROM edge e JOIN edge part ON part.source_id = e.source_id AND part.position = 1
    JOIN memory p ON p.id = part.memory_id AND p.strategy = '{PASSAGE}'
    JOIN keyword_{{partition}} k ON k.scope_id = %(scope)s AND k.seq = p.seq
    WHERE e.memory_id = %(fact)s AND e.position = 1 AND k.terms && %(value)s::bigint[]
    LIMIT {MAX_MENTIONS})
SELECT m.id FROM found JOIN memory m ON m.scope_id = %(scope)s AND m.seq = found.seq
JOIN content c ON c.scope_id = %(scope)s AND c.seq = m.seq
JOIN memory f ON f.id = %(fact)s JOIN content fc ON fc.scope_id = %(scope)s AND fc.seq = f.seq
LEFT JOIN memory by ON by.id = %(by)s
WHERE m.id <> f.id AND coalesce({said("m")} < {said("by")}, m.valid_from <= f.valid_to)
  AND (c.speaker = fc.speaker OR c.role = 'assistant' OR c.speaker IS NULL AND m.strategy IS NOT NULL)
  AND CASE WHEN m.strategy = '{FACT}' THEN lower(c.value) = lower(fc.value) AND NOT ({_ANOTHER_FACT.format("c")})
      ELSE m.kind = 'episodic' AND NOT EXISTS (
          SELECT FROM edge e JOIN memory o ON o.id = e.memory_id
          JOIN content oc ON oc.scope_id = %(scope)s AND oc.seq = o.seq
          WHERE e.source_id = coalesce((SELECT source_id FROM edge
              WHERE memory_id = m.id AND position = 1 AND m.strategy = '{PASSAGE}'), m.id)
            AND e.position = 1 AND {_ANOTHER_FACT.format("oc")}) END"""


def before(view: View, fact_id: UUID, by_id: UUID | None) -> list[UUID]:
    """Those from before `by_id`, or else from before the fact was closed. None for a fact with no value."""
    fact = view.row(
        """SELECT value, attribute FROM content WHERE scope_id = %(scope)s AND value IS NOT NULL
           AND seq = (SELECT seq FROM memory WHERE id = %(id)s)""",
        id=fact_id,
    )
    if fact is None or not (value := terms.keywords(fact.value)):
        return []
    name, _, which = fact.attribute.partition(":")
    # "Fenwick" alone tells that a turn repeats the fact. "4" or "Tuesday" also needs what it is the value of.
    is_name = name in (attributes.OTHER, "place") and fact.value[0].isupper()
    is_common = (name in attributes.NEED_WHICH and not is_name) or not any(term.isalpha() for term in value)
    about = " AND terms && %(which)s::bigint[]" if is_common else ""
    return view.column(
        _MENTIONS.format(holding=_holding(view, about), partition=view.partition),
        fact=fact_id,
        by=by_id,
        value=keywords.hashed(view.id, value),
        which=keywords.hashed(view.id, terms.keywords(which)),
        by_assistant=keywords.hashed(view.id, [terms.BY_ASSISTANT]),
        single=attributes.SINGLE,
    )


def is_known(view: View, speaker: str | None, value: str) -> bool:
    """Whether this name is the value of one of the speaker's open facts."""
    if not value[0].isupper():
        return False
    return bool(
        view.value(
            f"""SELECT true FROM ({_holding(view)} LIMIT {MAX_MENTIONS}) k
                JOIN content c ON c.scope_id = %(scope)s AND c.seq = k.seq
                JOIN visible m ON m.scope_id = %(scope)s AND m.seq = k.seq
                WHERE c.speaker = %(speaker)s AND lower(c.value) = lower(%(words)s COLLATE "C")
                  AND split_part(c.attribute, ':', 1) <> ALL(%(general)s) LIMIT 1""",
            value=keywords.hashed(view.id, terms.keywords(value)),
            speaker=speaker,
            words=value,
            general=list(attributes.NEED_WHICH - {attributes.OTHER}),
        )
    )


def _holding(view: View, condition: str = "") -> str:
    """SQL for the seqs of the open memories that have all the terms of `value`."""
    return " UNION ".join(
        f"SELECT seq FROM keyword_{view.partition} WHERE shelf = {shelf} AND terms @> %(value)s::bigint[]{condition}"
        for shelf in OPEN
    )
