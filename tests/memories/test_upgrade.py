"""What an earlier release stored gets the lineage that it lacked."""

from importlib import import_module

import ebbtide
from tests.nightly.support import REMARKS, night, say, summaries
from tests.support.installation import WAIT_S

revision = import_module("ebbtide.models.migrations.versions.0005_lineage")


def test_keys_copies_and_summaries_are_brought_up_to_date(install):
    site = install()
    site.start_worker(ebbtide.Extensions(strategies={"echo": lambda found: f"Profile: {found[0].text}"}))
    memory = site.scope()
    memory.set_policy(detect_changes=False)
    first = memory.remember("Lives in Porto", key="city")
    memory.remember("Profile", key="profile", sources=[first], strategy="echo")
    second = memory.remember("Lives in Ghent", key="city")
    forgotten, *_ = say(memory, REMARKS)
    night(memory)
    [summary] = summaries(memory)
    site.rows("UPDATE memory SET series = NULL")
    site.rows("DELETE FROM edge WHERE position = 0")
    site.rows("UPDATE memory SET deleted_at = now() WHERE id = %(id)s", id=forgotten.id)

    for statement in (revision.SERIES, revision.COPIES, revision.SUMMARIES):
        site.rows(statement)

    assert memory.retract(key="city", dry_run=True).plan.targets == [first.id, second.id]
    assert memory.get(key="profile").id in memory.retract(first, dry_run=True).plan.descendants
    assert summaries(memory) == []
    memory.restore(forgotten)
    memory.settle(WAIT_S)
    assert summaries(memory) == [summary]
