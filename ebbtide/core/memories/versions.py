"""Validity windows. They follow event time, so versions may arrive in any order."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from ebbtide.core.memories import duplicates, outdating, proposals, staleness, states
from ebbtide.core.memories.read import LIVE
from ebbtide.core.memories.rules import confidence
from ebbtide.core.scopes import View
from ebbtide.domain.strategies import EXTRACTION, MODEL_INFERRED

# Held and soft-deleted versions keep their place in a chain, so that undo and restore find it intact.
_VERSIONS = f"""
SELECT m.id, m.seq, m.kind, m.valid_from, m.valid_to, m.superseded_by, m.group_id, m.confidence, m.endorsed,
       m.strategy, m.series, c.digest, {LIVE} AS live, m.status = 'suppressed' AS suppressed,
       NOT EXISTS (SELECT FROM visible WHERE id = m.id) AS held
FROM memory m JOIN content c ON c.scope_id = %(scope)s AND c.seq = m.seq
WHERE m.scope_id = %(scope)s AND """

_LATER = """
later AS (SELECT unnest(%(ids)s::uuid[]) AS id UNION
          SELECT (SELECT superseded_by FROM memory WHERE id = later.id) FROM later WHERE id IS NOT NULL)"""
_CHAIN = f"""
WITH RECURSIVE {_LATER},
earlier AS (SELECT unnest(%(ids)s::uuid[]) AS id UNION
            SELECT p.id FROM earlier, LATERAL (SELECT id FROM memory WHERE superseded_by = earlier.id OFFSET 0) p)
SELECT id FROM later WHERE id IS NOT NULL UNION SELECT id FROM earlier
"""


# An export has no series, nor had what earlier releases pruned. Those are found by what closed them.
_UNDER_KEY = """
WITH RECURSIVE found AS (
    SELECT id FROM memory WHERE scope_id = %(scope)s AND series = (
        SELECT series FROM memory WHERE scope_id = %(scope)s AND seq = (
            SELECT seq FROM content WHERE scope_id = %(scope)s AND key = %(key)s LIMIT 1))
    UNION SELECT p.id FROM found, LATERAL (
        SELECT id FROM memory m WHERE superseded_by = found.id AND series IS NULL AND EXISTS (
            SELECT FROM event WHERE memory_id = m.id AND action = 'closed' AND reason = 'same-key' OFFSET 0)
        OFFSET 0) p)
SELECT id FROM found
"""

_CONTESTS_OF_HIDDEN_COPIES = f"""
SELECT id, memory_id, other_id, reason, detail FROM proposal p
WHERE scope_id = %(scope)s AND state = 'open' AND action = 'supersede' AND EXISTS (
    SELECT FROM memory side WHERE id = ANY(ARRAY[p.memory_id, p.other_id]) AND group_id IS NOT NULL
      AND NOT EXISTS (SELECT FROM visible m WHERE id = side.id AND {LIVE} OFFSET 0) OFFSET 0)
"""

# These close a version whatever it is: someone with the right to has asked for just that.
_UNQUESTIONED = ("approved", "reworded")


class _Version(NamedTuple):
    id: UUID
    seq: int
    kind: str
    valid_from: datetime
    valid_to: datetime | None
    superseded_by: UUID | None
    group_id: UUID | None
    confidence: float
    endorsed: bool
    strategy: str | None
    series: int | None
    digest: bytes
    live: bool
    suppressed: bool
    held: bool


def chain(view: View, ids: Sequence[UUID]) -> list[UUID]:
    """The memories, all that they replaced, all that replaced them, and the duplicates of each."""
    return states.with_duplicates(view, view.column(_CHAIN, ids=states.with_duplicates(view, ids)))


def with_successors(view: View, ids: Sequence[UUID]) -> list[UUID]:
    query = f"WITH RECURSIVE {_LATER} SELECT id FROM later WHERE id IS NOT NULL"
    return view.column(query, ids=list(ids)) if ids else []


def under_key(view: View, key: str) -> list[UUID]:
    """Every version of the key, tombstones included, as long as one of them still has the key."""
    return view.column(_UNDER_KEY, key=key)


def place_under_key(tx: View, new_id: UUID, key: str) -> None:
    """Give a new version of a key its window, and end those that it cuts short."""
    new = _load(tx, [new_id])[0]
    before, after = (_beside(tx, new, key, later=later) for later in (False, True))
    if before and _covers(before, new) and _repeats(before, new):
        _extend_run(tx, new, before)
        # Only then, so that a repeat costs the same however many came before.
        if tx.value("SELECT true FROM proposal WHERE other_id = %(id)s LIMIT 1", id=before.id):
            group = before.group_id or before.id
            _succeed(tx, [each for each in _alongside(tx, before) if each.group_id != group], new, "same-key")
        return
    if before:
        _succeed(tx, _alongside(tx, before), new, "same-key")
    if after and _repeats(after, new):
        _extend_run(tx, new, after)
    elif after:
        _succeed(tx, [new], after, "same-key")
        _meet_open_versions(tx, [new_id])


def supersede(
    tx: View, old_id: UUID, new_id: UUID, reason: str, detail: Mapping[str, Any] | None = None
) -> None:
    """Treat two memories as versions of one fact. Whichever is earlier by event time is closed."""
    versions = {row.id: row for row in _load(tx, [old_id, new_id])}
    if len(versions) < 2:
        return
    old, new = versions[old_id], versions[new_id]
    in_order = old.valid_to is None and _order(old) < _order(new)
    related = states.with_duplicates(tx, [old_id]) if in_order else chain(tx, [old_id])
    repeats = states.with_duplicates(tx, [new_id])
    others = _load(tx, list(set(related) - set(repeats)))
    _succeed(tx, others, new, reason, detail)
    if later := [each for each in others if _order(each) > _order(new)]:
        # To approve a constraint is not to approve its end, if the old one has been said again since.
        unasked = new.kind == "constraint" and reason in _UNQUESTIONED
        _succeed(tx, _load(tx, repeats), min(later, key=_order), "caller" if unasked else reason, detail)


def replace(tx: View, old_id: UUID, new_id: UUID, reason: str, detail: Mapping[str, Any]) -> None:
    """End one memory and its duplicates where another was first said after it.

    Unlike `supersede`, it infers nothing about the rest of either's history: a sentence with two facts
    can be replaced by two memories that have nothing to do with each other.
    """
    olds, news = (_load(tx, states.with_duplicates(tx, [each])) for each in (old_id, new_id))
    old = next(each for each in olds if each.id == old_id)
    later = [each for each in news if each.live and not each.held and _order(each) > _order(old)]
    if later and all(each.id != new_id for each in olds):
        _succeed(tx, olds, min(later, key=_order), reason, detail)


def repeat(tx: View, old_id: UUID, new_id: UUID, reason: str, detail: Mapping[str, Any]) -> None:
    """Group two wordings of a fact, unless it stopped being true between them. They then end together."""
    old, new = sorted(_load(tx, [old_id, new_id]), key=_order)
    if not _covers(old, new):
        return
    if old.kind == "constraint" and old.valid_to is None and new.valid_to is not None:
        return  # It would end with its twin, unapproved.
    ends = {each.valid_to: each.superseded_by for each in (new, old) if each.valid_to is not None}
    if ends:
        end = min(ends)
        members = _load(tx, states.with_duplicates(tx, [old_id, new_id]))
        if any(each.valid_from > end for each in members):
            return
        close(tx, [each.id for each in members], end, ends[end], reason, detail)
    duplicates.join(tx, new.id, old.id, reason, detail)


def contest(
    tx: View, one_id: UUID, other_id: UUID, reason: str, detail: Mapping[str, Any] | None = None
) -> None:
    """Leave both active, mark both contested, and propose that the later replace the earlier."""
    pair = sorted(_load(tx, [one_id, other_id]), key=_order)
    if len(pair) == 2 and all(each.valid_to is None for each in pair):
        proposals.propose(
            tx, "supersede", pair[0].id, reason, other_id=pair[1].id, detail=detail, basis="pair"
        )


def pass_on_contests(tx: View) -> None:
    """A contest names one copy of each statement. Where that alone is held or expired, another takes its place."""
    for proposal_id, older, newer, reason, detail in tx.rows(_CONTESTS_OF_HIDDEN_COPIES):
        old, new = (_standing_copy(tx, each) for each in (older, newer))
        if old and new and (old.id, new.id) != (older, newer) and _order(old) < _order(new):
            tx.execute(
                "UPDATE proposal SET state = 'withdrawn', decided_at = %(now)s WHERE id = %(id)s",
                id=proposal_id,
            )
            contest(tx, old.id, new.id, reason, detail)


def _standing_copy(tx: View, memory_id: UUID) -> _Version | None:
    """The memory itself, unless a duplicate can be read and it cannot."""
    live = [each for each in _load(tx, states.with_duplicates(tx, [memory_id])) if each.live]
    return max(live, key=lambda each: (not each.held, each.id == memory_id, _strength(each)), default=None)


def renew_contests(tx: View, restored: Sequence[UUID]) -> None:
    """Propose again what was withdrawn when these were soft-deleted, if both sides still stand."""
    for row in tx.rows(
        """SELECT memory_id, other_id, reason, detail FROM proposal
           WHERE (memory_id = ANY(%(ids)s) OR other_id = ANY(%(ids)s)) AND action = 'supersede'
             AND state = 'withdrawn'""",
        ids=list(restored),
    ):
        if all(each.live for each in _load(tx, [row.memory_id, row.other_id])):
            contest(tx, *row)


def close(
    tx: View,
    ids: Sequence[UUID],
    at: datetime,
    by: UUID | None,
    reason: str,
    detail: Mapping[str, Any] | None = None,
) -> None:
    about = {"by": by, "valid_to": at, **(detail or {})}
    closed = states.change(tx, ids, "closed", reason, about, status="closed", valid_to=at, superseded_by=by)
    if closed:
        proposals.withdraw(tx, closed)
        staleness.refresh(tx, closed)
        outdating.follow_closing(tx, closed)


def reopen(tx: View, ids: Sequence[UUID], reason: str) -> None:
    opened = states.change(tx, ids, "reopened", reason, status="active", valid_to=None, superseded_by=None)
    staleness.refresh(tx, opened)
    outdating.clear(tx, ids, reason)


def resume(tx: View, ids: Sequence[UUID], reason: str) -> None:
    """Reopen versions whose successor was incorrect, as far as no later version of their key ends them."""
    reopen(tx, ids, reason)
    for version in _load(tx, ids):
        if version.series is None:
            continue
        key = tx.value(
            "SELECT key FROM content WHERE scope_id = %(scope)s AND seq = %(seq)s", seq=version.seq
        )
        after = _beside(tx, version, key, later=True)
        if after and after.id not in ids:
            run = [each for each in _load(tx, ids) if each.series == version.series]
            _succeed(tx, run, after, "same-key")
    _meet_open_versions(tx, ids)


def _meet_open_versions(tx: View, ids: Sequence[UUID]) -> None:
    """Set those that are open out of turn against each other open version of their key.

    Their neighbour in time may be closed, and a proposal needs two open sides.
    """
    for version in _load(tx, ids):
        if version.series is None or version.valid_to is not None:
            continue
        rivals = [each for each in _alongside(tx, version) if each.digest != version.digest]
        _succeed(tx, rivals, version, "same-key")
        for later in sorted(rivals, key=_order):
            if _order(later) > _order(version):
                _succeed(tx, _load(tx, states.with_duplicates(tx, [version.id])), later, "same-key")


def _beside(view: View, version: _Version, key: str, *, later: bool) -> _Version | None:
    side, direction = (">", "ASC") if later else ("<", "DESC")
    found = view.records(
        _Version,
        f"""{_VERSIONS} c.key = %(key)s AND (c.at, c.seq) {side} (%(at)s, %(seq)s)
            ORDER BY c.at {direction}, c.seq {direction} LIMIT 1""",
        key=key,
        at=version.valid_from,
        seq=version.seq,
    )
    return next(iter(found), None)


def _alongside(view: View, version: _Version) -> list[_Version]:
    """The versions of its key that are open, or ended with it: its repeats, its rivals, any that were reopened."""
    ids = view.column(
        """SELECT id FROM memory WHERE scope_id = %(scope)s AND series = %(series)s AND valid_to IS NULL
           UNION ALL
           SELECT id FROM memory WHERE scope_id = %(scope)s AND series = %(series)s AND valid_to = %(end)s""",
        series=version.series,
        end=version.valid_to,
    )
    return _load(view, ids)


def _load(view: View, ids: Sequence[UUID]) -> list[_Version]:
    return view.records(_Version, _VERSIONS + "m.id = ANY(%(ids)s)", ids=list(ids))


def _order(version: _Version) -> tuple[datetime, int]:
    return version.valid_from, version.seq


def _strength(version: _Version) -> tuple[bool, bool, bool, float]:
    """Which of a statement's copies speaks for it."""
    return version.live, not version.held, not version.suppressed, version.confidence


def _covers(old: _Version, new: _Version) -> bool:
    return _order(old) < _order(new) and (old.valid_to is None or old.valid_to > new.valid_from)


def _repeats(old: _Version, new: _Version) -> bool:
    return old.digest == new.digest and not old.held


def _extend_run(tx: View, new: _Version, twin: _Version) -> None:
    duplicates.join(tx, new.id, twin.id, "same-text")
    if twin.valid_to is not None:
        close(tx, [new.id], twin.valid_to, twin.superseded_by, "same-key")


def _succeed(
    tx: View,
    versions: Sequence[_Version],
    new: _Version,
    reason: str,
    detail: Mapping[str, Any] | None = None,
) -> None:
    """End, at `new`, those versions that were true then, or propose it where `new` lacks the authority."""
    runs: dict[UUID, list[_Version]] = {}
    for old in versions:
        if _covers(old, new):
            runs.setdefault(old.group_id or old.id, []).append(old)
    for group, run in runs.items():
        strongest = max(run, key=_strength)
        if objection := _objection(tx, strongest, new, reason):
            contest(tx, strongest.id, new.id, objection, detail)
            continue
        close(tx, [each.id for each in run], new.valid_from, new.id, reason, detail)
        _split(tx, group, new)


def _objection(tx: View, old: _Version, new: _Version, reason: str) -> str | None:
    if reason in _UNQUESTIONED:
        return None
    if _on_a_models_word(new) and not _on_a_models_word(old):
        return MODEL_INFERRED
    # A held version objects like any other, since its retraction may yet be undone.
    if not old.live or old.valid_to is not None:
        return None
    if old.kind == "constraint":
        return "constraint-needs-approval"
    if old.kind == "preference" and not new.endorsed and (old.endorsed or reason != "regenerated"):
        return "inferred-preference"
    if reason not in ("caller", "regenerated") and confidence.too_weak_to_close(
        old.confidence, new.confidence, tx.policy
    ):
        return "low-confidence"
    return None


def _on_a_models_word(version: _Version) -> bool:
    return version.strategy == EXTRACTION and not version.endorsed


def _split(tx: View, group: UUID, new: _Version) -> None:
    """What was said both before and after an interruption was true twice: two groups, two windows."""
    members = sorted(
        tx.rows("SELECT id, seq, valid_from FROM memory WHERE group_id = %(id)s", id=group), key=_order
    )
    halves = [[each.id for each in members if (_order(each) > _order(new)) is late] for late in (False, True)]
    if all(halves):
        for half in halves:
            states.change(tx, half, "grouped", "interrupted", {"by": new.id}, group_id=half[0])
