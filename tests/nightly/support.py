from datetime import UTC, datetime, timedelta
from uuid import UUID

from ebbtide.core.nightly import agenda, reporting
from ebbtide.core.nightly.steps import STEPS
from ebbtide.core.nightly.visit import Visit

REMARKS = [
    "I hate stable work",
    "My sister moved to Lisbon in March",
    "I started learning the cello",
    "We adopted a greyhound called Pilot",
]


class Clock:
    def __init__(self):
        self.now = datetime.now(UTC).replace(hour=12)

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


def say(memory, texts, **arguments):
    return memory.remember_many({"text": text, "kind": "episodic", **arguments} for text in texts)


def summaries(memory):
    return [each for each in memory.list(status="active") if each.strategy == "ebbtide.summary@1"]


def tiers(memory, *memories):
    return [memory.get(each.id).tier for each in memories]


def reasons(memory, id, action):
    return [event.reason for event in memory.why(id).events if event.action == action]


def night(memory, **options):
    """What `maintain` does, without the second that its workflows take."""
    memory.settle()
    rt, scope_id = memory._session.runtime(), UUID(memory.id)
    findings = reporting.Findings(rt.clock(), scopes=1)
    with rt.db.connect() as sql:
        mark = reporting.mark(sql)
    for run in STEPS.values():
        for counts in run(Visit(rt, scope_id, findings.at, **options)):
            findings.withheld += counts.get("withheld", 0)
    agenda.schedule_next(rt, scope_id, findings.at)
    with rt.db.connect() as sql:
        findings.gather(sql, mark, scope_id)
    return findings.report(None, dry_run=False)


def due_at(installation, memory):
    return installation.rows("SELECT due_at FROM scope WHERE id = %(id)s", id=UUID(memory.id))[0].due_at


def facts(memory, count, **arguments):
    return memory.remember_many({"text": f"Locker {number} is taken", **arguments} for number in range(count))


def sink(memory):
    """Leave no room above the cold tier."""
    memory.set_policy(hot_cap=1, warm_cap=0)
    memory.remember("Holds the one hot place", pinned=True)
