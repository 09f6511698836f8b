"""Bringing a scope's snapshot to the version that a recall has just read."""

from dataclasses import dataclass

from ebbtide.core.recall import surveying
from ebbtide.core.recall.snapshots import reading
from ebbtide.core.recall.snapshots.snapshot import Snapshot
from ebbtide.core.recall.surveying import Survey
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import ScopeRef, View
from ebbtide.domain.shelves import CLOSED, COLD, HOT, WARM
from ebbtide.stores.postgres import Sql

# Of a scope that has taken more writes than this, just the hot tier is kept.
WHOLE_UP_TO = 3_000
# Past this, Qdrant is quicker than a scan of the vectors.
MAX_ROWS = 8_000
WHOLE = (HOT, WARM, COLD, CLOSED)


@dataclass(frozen=True)
class _TooLarge:
    """Stands in the cache until it expires, so that not every recall counts the scope again."""

    nbytes: int = 1_000


def last_seen(rt: Runtime, ref: ScopeRef) -> Snapshot | None:
    """It is not confirmed, so it may serve for a guess and nothing else."""
    found = rt.snapshots.get(ref)
    return found if isinstance(found, Snapshot) else None


def current(rt: Runtime, sql: Sql, ref: ScopeRef) -> tuple[View, Survey | None, Snapshot | None]:
    """Survey a scope. No snapshot means that it is to be searched through the indexes."""
    # Taken before the survey, so that it can be the newer of the two only if the database has gone back.
    old = rt.snapshots.get(ref)
    view, survey = surveying.survey(rt, sql, ref)
    if survey is None:
        rt.snapshots.drop(ref)
    if survey is None or not rt.snapshots.max_bytes or isinstance(old, _TooLarge):
        return view, survey, None
    new = (old and _updated(view, survey, old)) or _loaded(view, survey)
    fits = new is not None and new.nbytes <= rt.snapshots.max_bytes
    rt.snapshots.put(ref, new if fits else _TooLarge())
    return view, survey, new


def _loaded(view: View, survey: Survey) -> Snapshot | None:
    count = f"""SELECT count(*) FROM (
        SELECT FROM memory WHERE scope_id = %(scope)s AND shelf = {HOT} LIMIT {MAX_ROWS + 1}) m"""
    if survey.last_seq > MAX_ROWS and view.value(count) > MAX_ROWS:
        return None
    shelves = WHOLE if survey.last_seq <= WHOLE_UP_TO else (HOT,)
    # What is read may be newer than the survey. Labelled with the older version, it is merely read again.
    arrays, hidden_upto = reading.read(view, survey.space.id, shelves, None)
    basis = survey.basis._replace(hidden_upto=hidden_upto)
    return Snapshot(basis, survey.last_seq, survey.changes, shelves, arrays)


def _updated(view: View, survey: Survey, old: Snapshot) -> Snapshot | None:
    """None if it has to be loaded anew."""
    missed, written = survey.changes - old.changes, survey.last_seq - old.last_seq
    if old.basis != survey.basis or not 0 <= missed <= len(survey.changed):
        return None
    if not 0 <= written <= MAX_ROWS - len(old.seqs):
        return None
    if not (changed := {*survey.changed[:missed], *range(old.last_seq + 1, survey.last_seq + 1)}):
        return old
    marked = old.arrays.marked
    seqs = changed | {seq for seq, each in marked.items() if not changed.isdisjoint(each.depends_on)}
    new, hidden_upto = reading.read(view, survey.space.id, old.shelves, seqs)
    if hidden_upto != old.basis.hidden_upto:
        return None
    fresh = {seq: vector for seq, vector in old.fresh.copy().items() if seq not in changed}
    arrays = old.arrays.replacing(seqs, new)
    return Snapshot(
        old.basis, survey.last_seq, survey.changes, old.shelves, arrays, fresh, old.speakers, old.early
    )
