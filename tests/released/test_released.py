"""What release 0.1.0 stored still opens. `record.py` made the files, with that release's code: never edit them."""

import json
import shutil
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from pydantic_core import to_jsonable_python

import ebbtide
from ebbtide.core.ops import audit, tokens
from ebbtide.workflows.messages import Sweep
from tests.released.record import SCOPE, readings
from tests.support.command import Command
from tests.support.installation import WAIT_S

FOLDER = Path(__file__).parent / "0.1.0"
FACTS = json.loads((FOLDER / "facts.json").read_text("utf-8"))
IDS = SimpleNamespace(**FACTS["ids"])


def as_known_to(old, new):
    """`new` without the fields that records have gained since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_known_to(old[name], value) for name, value in new.items() if name in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_known_to, old, new))
    return new


def fill_schema(url):
    with psycopg.connect(url, options="-c search_path=ebbtide") as connection:
        engine = sa.create_engine(
            "postgresql+psycopg://", creator=lambda: connection, poolclass=sa.StaticPool
        )
        with engine.begin() as bound:
            config = Config(attributes={"connection": bound})
            config.set_main_option("script_location", "ebbtide.models:migrations")
            command.upgrade(config, "0002")
        connection.execute("DELETE FROM installation")
        # Postgres has had that setting only since 17.
        connection.execute(
            (FOLDER / "database.sql").read_text("utf-8").replace("SET transaction_timeout = 0;", "")
        )
        # Runs of this test may share a vector service.
        connection.execute("UPDATE ebbtide.space SET collection = current_database()")


def test_its_database_and_ledger_are_read_whole_and_work_goes_on(install):
    site = install()
    site.rows("DROP SCHEMA ebbtide CASCADE")
    site.rows("CREATE SCHEMA ebbtide")
    fill_schema(site.options["postgres_url"])
    with pytest.raises(ebbtide.ConfigurationError, match="ebbtide migrate"):
        site.rt.db.require_schema()

    site.rt.db.migrate()

    client = site.new_client(clock=lambda: datetime.fromisoformat(FACTS["at"]))
    memory, recorded = client.scope(SCOPE), FACTS["readings"]
    assert as_known_to(recorded, readings(client, FACTS["ids"])) == recorded
    receipt = json.loads((FOLDER / "receipt.json").read_text())
    assert as_known_to(receipt, client.retraction(IDS.finished).receipt.model_dump(mode="json")) == receipt
    grant = tokens.authenticate(site.rt, FACTS["token"])
    assert (grant.role, grant.opens(SCOPE), grant.opens("org:acme")) == ("agent", True, False)
    trail = audit.verify(site.rt)
    assert (trail.rows > 0, trail.broken_at) == (True, None)
    with pytest.raises(ebbtide.Refused):
        memory.remember("The locker code is 4471", idempotency_key="turn-7")

    shutil.copy(FOLDER / "ledger.jsonl", site.rt.ledger.path)
    assert all(entry for entry, _ in site.rt.ledger.read())
    assert memory.why(IDS.later).existence == "erased"

    site.start_worker()
    site.run_workflow("sweep", Sweep())
    client.retraction(IDS.waiting).undo()
    memory.approve(memory.proposals()[0], by="mira")
    memory.settle(WAIT_S)
    hits = memory.recall("Which insects does she look after?")
    assert (hits[0].id, hits.constraints, memory.get(IDS.doubt).status) == (IDS.bees, [], "active")
    assert memory.retract(IDS.bees, reason="secret").wait(WAIT_S).counts["cache_entries"] == 1
    assert "receipts" not in client.scrub().stores, "The scrub could not sign the old receipt again."
    assert client.retraction(IDS.finished).receipt.stores["cache"].scrubbed


def test_its_receipt_is_authentic_and_an_altered_copy_is_not(shared, tmp_path):
    run, altered = Command(shared), tmp_path / "altered.json"
    altered.write_text((FOLDER / "receipt.json").read_text().replace("T-1", "T-2"))

    codes = [
        run.attempt("receipt", "verify", each, "--key", FOLDER / "receipt-key.pem").code
        for each in (FOLDER / "receipt.json", altered)
    ]

    assert codes == [0, 1]


def test_its_export_is_imported_whole(install):
    site = install()
    run = Command(site, SCOPE)

    run("import", FOLDER / "export.jsonl")

    recorded = FACTS["readings"]["list"]
    assert as_known_to(recorded, to_jsonable_python(list(run.memory.list()))) == recorded
    assert run.memory.why(IDS.secret).existence == "erased"
