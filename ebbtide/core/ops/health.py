"""Whether the background work keeps up: what `ebbtide status` shows and the worker's gauges export."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from ebbtide.core import nightly
from ebbtide.core.index import outbox, spaces
from ebbtide.core.runtime import Runtime
from ebbtide.domain.report import Run
from ebbtide.errors import NotFound

OUTBOX_PATIENCE = timedelta(minutes=5)
RETRACTION_PATIENCE = timedelta(minutes=5)
_MAX_STUCK = 100


@dataclass(frozen=True)
class Backlog:
    waiting: int
    oldest_age_s: float
    set_aside: int
    error_codes: list[str]


@dataclass(frozen=True)
class Stuck:
    """A retraction that failed, or that should have finished by now. Its memories are still hidden."""

    id: str
    scope_id: str
    state: str
    age_s: float
    error_code: str | None


@dataclass(frozen=True)
class Work:
    outbox: Backlog
    stuck_retractions: list[Stuck]
    last_nightly: Run | None
    failed_scopes: int
    unscrubbed_erasures: int

    def problems(self) -> list[str]:
        """Each fault, with what to do about it."""
        found = []
        if self.outbox.oldest_age_s > OUTBOX_PATIENCE.total_seconds():
            found.append(
                f"A write has waited {self.outbox.oldest_age_s:.0f} s. Check the workers, or add some."
            )
        if self.outbox.set_aside:
            found.append(
                f"{self.outbox.set_aside} outbox rows were set aside ({', '.join(self.outbox.error_codes)}). "
                "Mend the cause, then `ebbtide requeue`."
            )
        for each in self.stuck_retractions:
            fix = f"Mend the cause, then `ebbtide retraction retry {each.id}`."
            if each.state not in ("failed", "undone"):
                fix = "It resumes by itself once the service that it waits for is back."
            found.append(
                f"Retraction {each.id} is {each.state} ({each.error_code or 'no worker took it'}). {fix}"
            )
        if self.failed_scopes:
            found.append(
                f"The night failed for {self.failed_scopes} scopes. Mend it, then `ebbtide maintain --failed`."
            )
        elif self.last_nightly and self.last_nightly.outcome == "failed" and not self.last_nightly.scopes:
            found.append(
                "The last nightly run failed. The Temporal UI shows why; `ebbtide maintain` runs it again."
            )
        return found


def work(rt: Runtime) -> Work:
    with rt.db.connect() as sql:
        backlog = Backlog(*outbox.backlog(sql))
        stuck = sql.rows(
            f"""SELECT id::text, scope_id::text, state, extract(epoch FROM now() - created_at)::float AS age_s,
                       coalesce(error_code, (
                           SELECT error_code FROM audit WHERE scope_ids @> ARRAY[r.scope_id] AND outcome = 'failed'
                             AND workflow_id LIKE '%%' || r.id ORDER BY id DESC LIMIT 1)) AS error_code
                FROM retraction r WHERE error_code IS NOT NULL OR (NOT settled AND state <> 'awaiting_approval'
                    AND greatest(undo_until, committed_at) < now() - %(patience)s)
                ORDER BY created_at LIMIT {_MAX_STUCK}""",
            patience=RETRACTION_PATIENCE,
        )
        failed_scopes = sql.value("SELECT count(DISTINCT scope_id) FROM nightly_failure")
        unscrubbed = sql.value("SELECT count(*) FROM residue")
    return Work(backlog, [Stuck(*row) for row in stuck], nightly.last_run(rt), failed_scopes, unscrubbed)


def index_drift(rt: Runtime) -> int:
    """By how many points Qdrant differs from Postgres, beyond what work in progress accounts for.

    It counts both stores, so it is for `status` and not for every scrape. Drift shows in both readings,
    and a write that lands between the two counts does not.
    """
    return _drift(rt) and _drift(rt)


def _drift(rt: Runtime) -> int:
    with rt.db.connect() as sql:
        collection = spaces.in_use(sql)[0].collection
        wanted, moving = sql.row(
            """SELECT (SELECT count(*) FROM mirrored WHERE kind <> 'cache') AS wanted,
                      (SELECT count(*) FROM outbox) + (SELECT count(*) FROM hold WHERE retraction_id = ANY(
                           ARRAY(SELECT id FROM retraction WHERE NOT settled))) AS moving"""
        )
    present = 0
    with suppress(NotFound):
        present = rt.vectors.count(collection)
    return int(max(0, abs(wanted - present) - moving))
