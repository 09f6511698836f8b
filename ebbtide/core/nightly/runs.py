"""The record of nightly runs, and of the scopes for which a step failed. Temporal keeps its own for a day."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from psycopg.types.json import Jsonb

from ebbtide.core.runtime import Runtime
from ebbtide.domain.report import Failure, Run

_MAX_FAILURES = 10_000


def begin(rt: Runtime, run_id: str, workflow: str, workflow_id: str) -> None:
    with rt.db.connect() as sql:
        sql.execute(
            """INSERT INTO nightly_run (id, workflow, workflow_id)
               VALUES (%(id)s, %(workflow)s, %(workflow_id)s) ON CONFLICT DO NOTHING""",
            id=run_id,
            workflow=workflow,
            workflow_id=workflow_id,
        )


def finish(rt: Runtime, run_id: str, outcome: str, scopes: int, counts: Mapping[str, int]) -> None:
    with rt.db.connect() as sql:
        sql.execute(
            """UPDATE nightly_run SET finished_at = now(), outcome = %(outcome)s, scopes = %(scopes)s,
                   counts = %(counts)s WHERE id = %(id)s""",
            id=run_id,
            outcome=outcome,
            scopes=scopes,
            counts=Jsonb(counts),
        )


def note(rt: Runtime, scope_ids: Sequence[UUID], steps: Sequence[str], failed: Sequence[Failure]) -> None:
    """Replace what is on record of these steps for these scopes."""
    with rt.db.transaction() as sql:
        sql.execute(
            "DELETE FROM nightly_failure WHERE scope_id = ANY(%(ids)s) AND step = ANY(%(steps)s)",
            ids=list(scope_ids),
            steps=list(steps),
        )
        for each in failed:
            sql.execute(
                """INSERT INTO nightly_failure (scope_id, step, error_code)
                   SELECT id, %(step)s, %(code)s FROM scope WHERE id = %(id)s ON CONFLICT DO NOTHING""",
                id=UUID(each.scope_id),
                step=each.step,
                code=each.code,
            )


def failures(rt: Runtime, scope_id: UUID | None = None) -> list[Failure]:
    """The steps that failed when they last ran, for one scope or for all."""
    with rt.db.connect() as sql:
        rows = sql.rows(
            f"""SELECT scope_id::text, step, error_code FROM nightly_failure
                WHERE scope_id = %(id)s OR %(id)s::uuid IS NULL ORDER BY 1, 2 LIMIT {_MAX_FAILURES}""",
            id=scope_id,
        )
    return [Failure(*row) for row in rows]


def last_run(rt: Runtime) -> Run | None:
    """The latest whole night. `maintain` of one scope does not count as one."""
    with rt.db.connect() as sql:
        row = sql.row(
            """SELECT workflow_id, started_at, finished_at, outcome, scopes, counts FROM nightly_run
               WHERE workflow = 'nightly' ORDER BY started_at DESC LIMIT 1"""
        )
    return None if row is None else Run(**row._asdict(), failures=failures(rt))
