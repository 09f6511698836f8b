"""The manual's upgrade, backup, restore and scrub, step by step, on what release 0.1.0 stored."""

import shutil
from datetime import datetime

import pytest

import ebbtide
from ebbtide.core.retraction.scrubbing import wal
from tests.production.programs import of_postgres, run
from tests.released.record import SCOPE, readings
from tests.released.test_released import FACTS, FOLDER, IDS, as_known_to, fill_schema
from tests.retraction.erasure.marks import in_files, new_mark
from tests.support.installation import WAIT_S

pytestmark = pytest.mark.production


def test_an_upgrade_a_backup_a_restore_and_a_scrub(deploy, postgres, tmp_path):
    with deploy(models=False) as site:
        upgrade(site, postgres)
        memory, mark = site.client.scope(SCOPE), new_mark()
        secret = memory.remember(f"The safe opens with {mark}", kind="episodic")
        memory.settle(WAIT_S)

        # pg_dump keeps settings for its whole session, so it must not go through the pooler.
        direct = postgres.url(site.database, pooled=False)
        run(of_postgres("pg_dump"), "--format=custom", "--schema=ebbtide", "-f", tmp_path / "dump", direct)
        retraction = memory.retract(secret, reason="secret")
        retraction.wait(WAIT_S)
        lost = memory.remember("Written after the backup", kind="episodic")
        memory.settle(WAIT_S)

        restore(site, postgres, tmp_path / "dump", mark)

        assert mark not in memory.recall("What opens the safe?").as_prompt()
        assert site.client.retraction(retraction.id).wait(WAIT_S).erased == [secret.id]
        with pytest.raises(ebbtide.NotFound):
            memory.get(lost)
        memory.settle(WAIT_S)
        site.command("reindex")
        assert memory.recall("Which insects does she look after?")[0].id == IDS.bees
        assert site.command.json("status")["index_drift"] == 0
        scrub(site, postgres, site.client.retraction(retraction.id), mark)


def upgrade(site, postgres):
    fill_schema(postgres.url(site.database, pooled=False))
    assert "ebbtide migrate" in site.command.error("scopes")

    site.command("migrate")

    with ebbtide.Client(**site.options, clock=lambda: datetime.fromisoformat(FACTS["at"])) as client:
        assert as_known_to(FACTS["readings"], readings(client, FACTS["ids"])) == FACTS["readings"]
    shutil.copy(FOLDER / "ledger.jsonl", site.options["home"])
    site.start_workers(1)


def restore(site, postgres, dump, mark):
    site.stop_workers()
    administrator = postgres.url(site.database, user="admin", pooled=False)
    with postgres.admin(site.database) as admin:
        admin.execute("DROP SCHEMA ebbtide CASCADE")
        run(of_postgres("pg_restore"), "--single-transaction", "--dbname", administrator, dump)
        assert admin.execute("SELECT FROM ebbtide.content WHERE text ~ %s", [mark]).rowcount
    site.command("ledger", "replay")
    site.start_workers(1)


def scrub(site, postgres, retraction, mark):
    def state():
        stores = retraction.receipt.stores
        files = in_files(postgres.data, {"mark": mark}).get("mark", [])
        assert (stores["qdrant"].scrubbed, stores["cache"].scrubbed) == (False, True)
        return (
            stores["postgres"].scrubbed,
            stores["postgres"].note,
            {path.partition("/")[0] for path in files},
        )

    assert site.command.attempt("scrub").code == 1
    assert state() == (False, wal.UNPRIVILEGED, {"pg_wal"})

    with postgres.admin(site.database) as admin:
        admin.execute(
            "GRANT pg_checkpoint, pg_monitor TO app; GRANT EXECUTE ON FUNCTION pg_switch_wal TO app"
        )
    site.command("scrub")
    assert state() == (True, wal.CLEARED, set())
