"""Finding every memory that holds a string, meets a filter or belongs to a session.

The scan reads the scope in pages, without its lock. Under the lock it then reads just what was written or edited
since, which `last_seq` and the scope's events give: both grow only under that lock, so in order of commit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from ebbtide.core.memories import filters
from ebbtide.core.retraction.needle import Needle
from ebbtide.core.retraction.targets import with_copies
from ebbtide.core.scopes import View
from ebbtide.domain.checks import MAX_METADATA_BYTES
from ebbtide.domain.retraction import Reason
from ebbtide.domain.strategies import PASSAGE

PAGE = 1_000
_PAGE_BYTES = 8_000_000
_NOTES_PER_PAGE = 20
_MAX_PASSES = 4

_MARK = """SELECT last_seq, coalesce((SELECT id FROM event WHERE scope_id = %(scope)s ORDER BY id DESC LIMIT 1), 0)
           FROM scope WHERE id = %(scope)s"""
# Neither size unpacks its value.
_SIZES = f"""
SELECT seq, octet_length(text) + CASE WHEN pg_column_compression(meta) IS NULL THEN pg_column_size(meta)
                                      ELSE {MAX_METADATA_BYTES} END AS size
FROM content_{{partition}} WHERE scope_id = %(scope)s AND {{which}} ORDER BY seq LIMIT {{page}}"""
# A speaker that is just the role is Ebbtide's own default.
_CONTENT = """c.text, c.meta::text AS meta,
    ARRAY[c.key, c.session, c.environment, nullif(c.speaker, c.role), c.subject, c.attribute, c.value] AS labels"""
_ROWS = """
SELECT m.id, m.seq, m.kind = 'cache' AS cached, {columns}
FROM unnest(%(seqs)s::bigint[]) page (seq),
    LATERAL (SELECT * FROM content_{partition} WHERE scope_id = %(scope)s AND seq = page.seq OFFSET 0) c,
    LATERAL (SELECT * FROM memory WHERE scope_id = %(scope)s AND seq = page.seq OFFSET 0) m
WHERE {condition}"""
_NOTED = """SELECT id FROM proposal p WHERE scope_id = %(scope)s AND EXISTS (
    SELECT FROM proposal_note WHERE proposal_id = p.id AND (change IS NOT NULL OR note IS NOT NULL) OFFSET 0)"""
_NOTES = """
SELECT n.note, n.change::text, ARRAY(SELECT seq FROM memory WHERE id IN (p.memory_id, p.other_id) ORDER BY seq) AS seqs
FROM proposal p, LATERAL (SELECT * FROM proposal_note WHERE proposal_id = p.id OFFSET 0) n WHERE p.id = ANY(%(ids)s)"""
# A pruned turn no longer has its session's name, but what was drawn from it may live on.
_PRUNED_TURNS = """
SELECT id FROM memory m WHERE scope_id = %(scope)s AND turn IS NOT NULL AND erased_at IS NOT NULL
  AND thread = (SELECT thread FROM memory WHERE id = %(member)s) AND thread > 0
  AND EXISTS (SELECT FROM edge WHERE source_id = m.id OFFSET 0)"""


@dataclass(frozen=True, repr=False)
class Selector:
    """A memory must meet all that is given."""

    needle: Needle | None = None
    where: dict[str, Any] = field(default_factory=dict)
    session: str | None = None


class Scan:
    """Call `search` without the lock, and then `targets` in the transaction that holds them."""

    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._filter = filters.Condition(selector.where)
        self._begin(None)

    def _begin(self, scope_id: UUID | None) -> None:
        self._scope_id, self._seq, self._event = scope_id, 0, 0
        # By seq: the id, and whether the string is in its words.
        self._found: dict[int, tuple[UUID, bool]] = {}

    def search(self, view: View) -> None:
        """Go on until little is left to do under the lock, unless writers keep ahead."""
        for _ in range(_MAX_PASSES):
            if self._catch_up(view) < PAGE:
                return

    def has_matches(self, view: View) -> bool:
        return bool(self._found or self._through_notes(view))

    def targets(self, tx: View, reason: Reason) -> list[UUID]:
        """What matches now. A duplicate whose own metadata or session differs may be someone else's, and stays."""
        self._catch_up(tx)
        ids = [each for each, _ in self._found.values()] + self._through_notes(tx)
        if ids and self._selector.session and not (self._selector.needle or self._selector.where):
            ids += tx.column(_PRUNED_TURNS, member=ids[0])
        elif not (self._selector.where or self._selector.session):
            ids += with_copies(tx, [each for each, in_words in self._found.values() if in_words], reason)
        return list(dict.fromkeys(ids))

    def _catch_up(self, view: View) -> int:
        """Examine what is new or has changed since the last pass, and give how much that was."""
        last_seq, last_event = view.row(_MARK) or (0, 0)
        if (
            view.id != self._scope_id or last_seq < self._seq
        ):  # The name has begun anew, or a backup was restored.
            self._begin(view.id)
        examined = 0
        for seqs in self._changed(view, last_event):
            for seq in seqs:
                self._found.pop(seq, None)
            self._examine(view, self._sizes(view, "seq = ANY(%(seqs)s::bigint[])", seqs=seqs))
            examined += len(seqs)
        while sizes := self._sizes(
            view, "seq > %(after)s AND seq <= %(last)s", after=self._seq, last=last_seq
        ):
            self._examine(view, sizes)
            self._seq, examined = sizes[-1].seq, examined + len(sizes)
        self._seq, self._event = last_seq, last_event
        return examined

    def _changed(self, view: View, last_event: int) -> Iterator[list[int]]:
        after = self._event if self._seq else last_event
        while page := view.rows(
            f"""SELECT id, (SELECT seq FROM memory WHERE id = memory_id) FROM event
                WHERE scope_id = %(scope)s AND id > %(after)s AND id <= %(last)s ORDER BY id LIMIT {PAGE}""",
            after=after,
            last=last_event,
        ):
            yield list({row.seq for row in page if row.seq})
            after = page[-1].id

    def _sizes(self, view: View, which: str, **params: Any) -> list[Any]:
        return view.rows(_SIZES.format(partition=view.partition, which=which, page=PAGE), **params)

    def _examine(self, view: View, sizes: Sequence[Any]) -> None:
        needle = self._selector.needle
        for seqs in _batches(sizes):
            for row in self._admitted(view, seqs, _CONTENT if needle else "NULL AS text"):
                if needle is None:
                    self._found[row.seq] = row.id, False
                elif needle.is_in_json(row.text) if row.cached else needle.is_in(row.text):
                    self._found[row.seq] = row.id, not row.cached
                elif needle.is_in(*row.labels) or needle.is_in_json(row.meta):
                    self._found[row.seq] = row.id, False

    def _admitted(self, view: View, seqs: Sequence[int], columns: str) -> list[Any]:
        """Those of them that meet the filter and the session."""
        tests = ["c.session = %(session)s"] if self._selector.session else ["true"]
        if self._selector.where:  # `$ne` would admit a cache entry or a passage for what it lacks.
            tests += [self._filter.sql, f"m.kind <> 'cache' AND m.strategy IS DISTINCT FROM '{PASSAGE}'"]
        query = _ROWS.format(columns=columns, partition=view.partition, condition=" AND ".join(tests))
        return view.rows(query, seqs=list(seqs), session=self._selector.session, **self._filter.params)

    def _through_notes(self, view: View) -> list[UUID]:
        """A proposal's note goes with either of its memories, so one of them must go. Notes are few."""
        if (needle := self._selector.needle) is None:
            return []
        noted, ids = view.column(_NOTED), []
        for start in range(0, len(noted), _NOTES_PER_PAGE):
            for row in view.rows(_NOTES, ids=noted[start : start + _NOTES_PER_PAGE]):
                if self._found.keys().isdisjoint(row.seqs) and (
                    needle.is_in(row.note) or needle.is_in_json(row.change)
                ):
                    ids += [each.id for each in self._admitted(view, row.seqs, "NULL AS text")[:1]]
        return ids


def _batches(sizes: Sequence[Any]) -> Iterator[list[int]]:
    batch: list[int] = []
    total = 0
    for seq, size in sizes:
        if batch and total + size > _PAGE_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(seq)
        total += size
    if batch:
        yield batch
