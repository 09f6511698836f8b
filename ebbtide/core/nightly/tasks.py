"""Reducing a finished task to its decisions, which then outlast its notes."""

from typing import Any

from ebbtide.core.memories import read, states, write
from ebbtide.core.nightly import composing
from ebbtide.core.nightly.survey import chore
from ebbtide.core.nightly.visit import STAYING, Pages, Visit, too_old
from ebbtide.core.scopes import View
from ebbtide.domain.checks import validated
from ebbtide.domain.draft import Draft
from ebbtide.domain.shelves import CLOSED
from ebbtide.domain.strategies import DECISIONS

_MAX_NOTES = 200
_TASKS_PER_PAGE = 20

# A task that a newer version replaced was not finished, even once that version is erased ('spliced').
FINISHED = f"""
FROM visible m WHERE m.scope_id = %(scope)s AND m.kind = 'task' AND m.shelf = {CLOSED} AND m.superseded_by IS NULL
  AND {STAYING} AND NOT EXISTS (
    SELECT FROM event WHERE memory_id = m.id AND action IN ('reduced', 'spliced') OFFSET 0)
"""
# The task, what was derived from it, and what its session noted while it was open.
_NOTES = f"""
m.id = ANY(ARRAY(
    SELECT %(id)s::uuid UNION SELECT memory_id FROM edge WHERE source_id = %(id)s
    UNION SELECT id FROM memory WHERE %(thread)s > 0 AND scope_id = %(scope)s
        AND valid_from BETWEEN %(start)s AND %(end)s
        AND seq = ANY(ARRAY(SELECT seq FROM content WHERE scope_id = %(scope)s AND session = (
            SELECT session FROM content WHERE scope_id = %(scope)s AND seq = %(seq)s)))))
AND {STAYING} AND (m.id = %(id)s OR (
    m.status = 'active' AND m.strategy IS NULL AND NOT m.stale
    AND (m.kind = 'working' OR (m.kind = 'episodic' AND m.expires_at IS NULL))))
ORDER BY m.id = %(id)s DESC, m.seq DESC LIMIT {_MAX_NOTES}
"""


def run(visit: Visit) -> Pages:
    while True:
        with visit.locked() as tx:
            tasks = tx.rows(
                f"SELECT m.* {FINISHED} ORDER BY m.seq LIMIT {_TASKS_PER_PAGE}", too_old=too_old(tx)
            )
            written = sum(_reduce(tx, task) for task in tasks)
        if not tasks:
            return
        yield {"summarized": written}


CHORE = chore(run, FINISHED)


def _reduce(tx: View, task: Any) -> bool:
    notes = read.select(
        tx,
        _NOTES,
        id=task.id,
        seq=task.seq,
        thread=task.thread,
        start=task.valid_from,
        end=task.valid_to,
        too_old=too_old(tx),
    )
    arguments = composing.decisions([notes[seq] for seq in sorted(notes)])
    if arguments is None:
        states.record(tx, [task.id], "reduced", "no-decisions-noted")
        return False
    quoted = [source for each in arguments["metadata"]["sentences"] for source in each["sources"]]
    fixed = {"sources": [task.id, *quoted], "strategy": DECISIONS, "at": notes[task.seq].valid_to}
    written = write.write(tx, [validated(Draft, arguments | fixed)])[0]
    states.record(tx, [written.id], "summarized", "task-finished", {"task": task.id})
    states.record(tx, [task.id], "reduced", "task-finished", {"to": written.id})
    return True
