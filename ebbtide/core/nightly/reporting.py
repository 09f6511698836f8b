"""The night's report, read from the events that its steps recorded. A dry run is the same steps, undone."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from uuid import UUID

from ebbtide.core import failures
from ebbtide.core.nightly.steps import STEPS
from ebbtide.core.nightly.visit import Visit
from ebbtide.core.runtime import Runtime
from ebbtide.core.scopes import locked
from ebbtide.domain.report import ACTIONS, MAX_CHANGES, PRUNE_NEEDS_APPROVAL, Change, Failure, Report
from ebbtide.stores.postgres import Sql

# A dry run keeps a scope's writes waiting, so it gives up on a scope after this long.
_REHEARSAL_S = 15.0

_EVENTS = """
FROM event WHERE id > %(mark)s AND at = %(at)s AND {scope} AND (
    action IN ('summarized', 'extracted', 'promoted', 'demoted') OR (action, reason) IN (
        ('proposed', 'model-inferred'),
        ('grouped', 'same-words'), ('proposed', 'noise'), ('proposed', 'due-for-review'),
        ('deleted', 'expired'), ('deleted', 'max-age'), ('deleted', 'noise'))
    OR (action = 'erased' AND reason NOT IN ('privacy', 'secret', 'incorrect', 'replaced')))
"""
_ACTION = "replace(action, 'erased', 'pruned') AS action"


@dataclass
class Findings:
    """A report in the making."""

    at: datetime
    scopes: int = 0
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    changes: list[Change] = field(default_factory=list)
    withheld: int = 0
    failures: list[Failure] = field(default_factory=list)
    complete: bool = True

    def gather(self, sql: Sql, mark: int, scope_id: UUID | None) -> None:
        events = _EVENTS.format(scope="true" if scope_id is None else "scope_id = %(of)s")
        params = {"mark": mark, "at": self.at, "of": scope_id}
        for row in sql.rows(f"SELECT {_ACTION}, reason, count(*) AS many {events} GROUP BY 1, 2", **params):
            self.reasons[row.action, row.reason] += row.many
        rows = sql.rows(
            f"""SELECT scope_id::text, memory_id::text, {_ACTION}, reason, detail {events}
                ORDER BY id LIMIT %(most)s""",
            most=MAX_CHANGES - len(self.changes),
            **params,
        )
        self.changes += [Change(*row) for row in rows]

    def report(self, workflow_id: str | None, *, dry_run: bool) -> Report:
        reasons: dict[str, dict[str, int]] = defaultdict(dict)
        for (action, reason), count in sorted(self.reasons.items()):
            reasons[action][reason] = count
        return Report(
            at=self.at,
            dry_run=dry_run,
            changed=bool(reasons),
            scopes=self.scopes,
            counts={action: sum(reasons.get(action, {}).values()) for action in ACTIONS},
            reasons=dict(reasons),
            changes=self.changes,
            withheld=self.withheld,
            failures=self.failures,
            complete=self.complete,
            workflow_id=workflow_id,
        )


def mark(sql: Sql) -> int:
    """Events after this one are new."""
    return int(sql.value("SELECT coalesce(max(id), 0) FROM event"))


def rehearse(rt: Runtime, scope_ids: Sequence[UUID], now: datetime, allow_large_prune: bool) -> Report:
    findings = Findings(now, scopes=len(scope_ids))
    for scope_id in scope_ids:
        _rehearse(Visit(rt, scope_id, now, allow_large_prune), scope_id, findings)
    return findings.report(None, dry_run=True)


def _rehearse(visit: Visit, scope_id: UUID, findings: Findings) -> None:
    step, listed = next(iter(STEPS)), len(findings.changes)
    try:
        with locked(visit.rt, scope_id, visit.now) as tx:
            start, newest, deadline = mark(tx), tx.last_seq, time.monotonic() + _REHEARSAL_S
            pages = (
                (name, counts) for name, run in STEPS.items() for counts in run(replace(visit, rehearsal=tx))
            )
            for step, counts in pages:
                if "withheld" in counts:
                    findings.withheld += counts["withheld"]
                    findings.failures.append(Failure(str(scope_id), step, PRUNE_NEEDS_APPROVAL))
                if time.monotonic() > deadline:
                    findings.complete = False
                    break
            findings.gather(tx, start, scope_id)
            unborn = set(
                tx.column(
                    "SELECT id::text FROM memory WHERE scope_id = %(scope)s AND seq > %(seq)s", seq=newest
                )
            )
            raise _Undo
    except _Undo:
        findings.changes[listed:] = [
            replace(each, memory_id=None) if each.memory_id in unborn else each
            for each in findings.changes[listed:]
        ]
    except failures.OUTAGES:
        raise
    except Exception as error:
        findings.failures.append(Failure(str(scope_id), step, failures.code_of(error)))


class _Undo(Exception):
    """Leaves the transaction, and so rolls it back."""
