"""The last activity of a prune."""

from ebbtide.core.ops import housekeeping
from ebbtide.core.retraction import scrubbing
from ebbtide.core.runtime import Runtime
from ebbtide.workflows.messages import Done, Sweep


def scrub(rt: Runtime, sweep: Sweep) -> Done:
    """What it cannot reach is no failure: the receipts say so, and the next scrub tries again."""
    report = scrubbing.scrub(rt)
    counts = {
        "tables_rewritten": report.tables_rewritten,
        "receipts": report.receipts,
        "scopes_pending": report.pending,
        **housekeeping.run(rt, rt.clock()),
    }
    return Done({name: count for name, count in counts.items() if count})


ACTIVITIES = {"scrub": scrub}
