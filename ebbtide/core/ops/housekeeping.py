"""The night's work on what belongs to no scope."""

from datetime import datetime, timedelta

from ebbtide.core.ops import audit, tokens
from ebbtide.core.runtime import Runtime


def run(rt: Runtime, now: datetime) -> dict[str, int]:
    before = now - timedelta(days=rt.settings.audit_retention_days)
    with rt.db.connect() as sql:
        runs = sql.execute(
            """DELETE FROM nightly_run r WHERE started_at < %(before)s
               AND started_at < (SELECT max(started_at) FROM nightly_run WHERE workflow = r.workflow)""",
            before=before,
        ).rowcount
    return {
        "runs_trimmed": runs,
        "audit_rows_trimmed": audit.trim(rt, before),
        "revocations_noted": tokens.note_revocations(rt),
    }
