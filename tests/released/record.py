"""Records what a release stores, for `test_released.py`. Run it once, with that release's own code:

    PYTHONPATH=CHECKOUT python tests/released/record.py STACK_HOME tests/released/VERSION

CHECKOUT is the release's commit, and STACK_HOME the home of a running local stack.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic_core import to_jsonable_python

from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from tests.support.installation import WAIT_S, Installation, create_template, eventually

SCOPE = "user:mira"
DECADES = timedelta(days=20 * 365)
REMARKS = [
    "My sister moved to Lisbon in March",
    "I started learning the cello",
    "We adopted a greyhound called Pilot",
    "I cycle to the workshop on Fridays",
]


def live(site):
    """Use one scope. Gives the ids that the test needs by name."""
    memory = site.client.scope(SCOPE)
    memory.set_policy(detect_changes=False, hot_cap=500)
    long_ago = datetime.now(UTC) - timedelta(days=40)
    memory.remember_many(
        {"text": text, "kind": "episodic", "session": "spring", "at": long_ago + timedelta(minutes=number)}
        for number, text in enumerate(REMARKS)
    )
    for year, employer in ((2020, "Fenwick"), (2024, "Oriel")):
        job = memory.remember(f"Works at {employer}", key="employer", at=datetime(year, 1, 1, tzinfo=UTC))
    bees = memory.remember(
        "Keeps bees in Liège", metadata={"hives": [2, "blue"]}, environment="home", pinned=True
    )
    honey = memory.remember("Has honey to spare", sources=[bees], kind="preference")
    memory.remember("Brings honey to the Oriel office", sources=[honey, job])
    memory.cache.set("gift", {"idea": "a smoker"}, sources=[honey], ttl=DECADES)
    memory.forget(memory.remember("Never book a flight", kind="constraint"))
    secret = memory.remember("The locker code is 4471", idempotency_key="turn-7")
    memory.remember("Has a locker", sources=[secret])
    doubt = memory.remember("Is allergic to walnuts")
    later = memory.remember("Owns a red kayak")
    memory.settle(WAIT_S)
    assert memory.maintain().counts["summarized"]
    finished = memory.retract(secret, ref="T-1")
    finished.wait(WAIT_S)
    waiting = memory.retract(doubt, undo_window=DECADES)
    eventually(lambda: waiting.state == "waiting")
    memory.settle(WAIT_S)
    named = {"bees": bees, "secret": secret, "doubt": doubt, "later": later}
    return {name: each.id for name, each in (named | {"finished": finished, "waiting": waiting}).items()}


def readings(client, ids):
    """What the reading verbs answer. The test asks a later release the same."""
    memory = client.scope(SCOPE)
    memories = list(memory.list())
    every = [*(each.id for each in memories), ids["secret"], ids["doubt"]]
    return to_jsonable_python(
        {
            "list": memories,
            "events": {each: memory.why(each).events for each in every},
            "history": memory.history(memory.get(key="employer")),
            "lineage": [memory.lineage(ids[name]) for name in ("bees", "secret", "doubt")],
            "forgotten": list(memory.forgotten()),
            "proposals": memory.proposals(),
            "cache": memory.cache.get("gift"),
            "policy": [memory.policy().hot_cap, memory.policy().detect_changes],
            "retractions": {each.id: [each.state, each.plan] for each in client.retractions()},
        }
    )


def main(stack_home, folder):
    stack = Stack(Settings.load(home=stack_home))
    create_template(stack.connection())
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        site = Installation(stack.connection(), Path(home))

        def output(*command):
            return subprocess.check_output(command, env=site.environment(), cwd=home, text=True)

        try:
            site.start_worker()
            ids = live(site)
            secret = output(
                sys.executable, "-m", "ebbtide", "token", "create", "assistant", "-s", "user:*"
            ).strip()
            facts = {"at": datetime.now(UTC).isoformat(), "ids": ids, "token": secret}
            facts["readings"] = readings(site.client, ids)
            (folder / "facts.json").write_text(json.dumps(facts, ensure_ascii=False) + "\n")
            for name, arguments in {
                "export.jsonl": ("export", "--scope", SCOPE),
                "receipt.json": ("receipt", "show", ids["finished"], "--json"),
                "receipt-key.pem": ("receipt", "key"),
            }.items():
                (folder / name).write_text(output(sys.executable, "-m", "ebbtide", *arguments))
            options = (
                "--data-only",
                "--column-inserts",
                "--rows-per-insert=100",
                "--exclude-table=*.alembic_version",
            )
            dump = output(stack.program("pg_dump"), *options, site.options["postgres_url"])
            # Comments and psql's own commands go, so that a driver can run it.
            lines = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))]
            (folder / "database.sql").write_text("\n".join(lines) + "\n")
            # The ledger goes on past the dump, as it does past any backup.
            site.client.scope(SCOPE).retract(ids["later"]).wait(WAIT_S)
            shutil.copy(site.rt.ledger.path, folder / "ledger.jsonl")
        finally:
            site.close()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
