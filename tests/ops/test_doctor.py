import json
import socket
from contextlib import ExitStack, closing
from uuid import uuid4

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from ebbtide.core.ops.doctor import erasure, models, postgres
from ebbtide.core.ops.doctor.findings import Examination
from ebbtide.core.runtime import Runtime
from ebbtide.settings import Settings
from ebbtide.stores.ledger import Revoked
from tests.support.command import Command
from tests.support.endpoint import Raw, bag_of_words
from tests.support.installation import WAIT_S, _share_models
from tests.support.object_storage import READER
from tests.support.vendors import serving_as


@pytest.fixture(autouse=True)
def models_loaded_once(monkeypatch):
    monkeypatch.setattr("ebbtide.core.ops.doctor.Runtime", lambda settings: _share_models(Runtime(settings)))


def doctor(site, *options, **settings):
    run = Command(site)
    run._environment |= {f"EBBTIDE_{name.upper()}": str(value) for name, value in settings.items()}
    return run.attempt("doctor", *options)


def checked(site, *parts, **settings):
    """Postgres's checks and those of `parts`, by name."""
    exam = Examination()
    with closing(Runtime(Settings.load(**site.options | settings))) as rt:
        rt.detector, rt.tagger = site.rt.detector, site.rt.tagger
        for part in (postgres, *parts):
            part.examine(exam, rt)
    return {f"{each.service} {each.check}": each for each in exam.findings}


def having(level, found):
    return {name for name, each in found.items() if each.level == level}


def contents(site):
    tables = site.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'ebbtide'")
    return {name: site.rows(f"SELECT t::text FROM {name} t ORDER BY 1") for (name,) in tables}


@pytest.fixture
def role(install, servers):
    """An installation, a role with no privileges in it, and the URL for that."""
    site, name = install(), f"role_{uuid4().hex[:8]}"
    site.rows(f"CREATE ROLE {name} LOGIN PASSWORD 'zq-password'")
    yield site, name, make_conninfo(site.options["postgres_url"], user=name, password="zq-password")
    site.rows(f"DROP OWNED BY {name}")
    site.rows(f"DROP ROLE {name}")


def test_a_sound_installation_passes_and_is_left_as_it_was(install):
    site = install()
    site.start_worker()
    memory = site.scope()
    memory.remember("The boiler code is zq-17", kind="episodic")
    memory.settle(WAIT_S)
    site.stop_workers()
    before = contents(site)

    ran, strict = doctor(site, "--json"), doctor(site, "--strict")

    findings = {f"{each['service']} {each['check']}": each for each in json.loads(ran.out)["findings"]}
    others = {name: each["level"] for name, each in findings.items() if each["level"] != "ok"}
    # A worker of these tests makes no schedules, and Temporal lists one for a while after it stops.
    assert (ran.code, others) == (0, {"language model reply": "skipped", "temporal schedules": "warning"})
    assert findings["embedder width"]["found"] == "384 dimensions."
    assert (
        strict.code == 1
        and "Start `ebbtide worker`" in strict.out
        and "0 failures and 1 warning." in strict.out
    )
    assert contents(site) == before and not site.rt.ledger.path.exists()
    assert not [
        each for each in site.rt.vectors._client.get_collections().collections if "doctor" in each.name
    ]


def test_each_service_that_refuses_is_named_with_its_setting_and_no_secret(install, tmp_path):
    site = install()
    with ExitStack() as stack:
        vendor = stack.enter_context(serving_as("vllm", key="right"))
        deaf = stack.enter_context(socket.socket())
        deaf.bind(("127.0.0.1", 0))
        ran = doctor(
            site,
            "--json",
            postgres_url=make_conninfo(site.options["postgres_url"], password="zq"),
            qdrant_api_key="zq",
            cache_url=f"valkey://:zq@127.0.0.1:{deaf.getsockname()[1]}/0",
            temporal_namespace="absent",
            embedder_url=vendor.url,
            embedder_api_key="zq",
            llm_url=vendor.url,
            llm_model="any",
            llm_api_key="zq",
            ledger_file=tmp_path,
        )

    report = json.loads(ran.out)
    failed = {each["service"]: str(each) for each in report["findings"] if each["level"] == "failure"}
    settings = {
        "postgres": "POSTGRES_URL",
        "qdrant": "QDRANT_API_KEY",
        "cache": "CACHE_URL",
        "temporal": "TEMPORAL_NAMESPACE",
        "embedder": "EMBEDDER_API_KEY",
        "language model": "LLM_API_KEY",
        "ledger": "LEDGER_FILE",
    }
    assert (ran.code, report["passed"], failed.keys()) == (1, False, settings.keys())
    assert all(f"EBBTIDE_{name}" in failed[service] for service, name in settings.items()), failed
    assert "zq" not in ran.out + ran.err


def test_settings_that_cannot_be_used_are_a_finding(shared, tmp_path):
    ran = doctor(shared, "--json", policy_file=tmp_path / "missing.toml")

    [finding] = json.loads(ran.out)["findings"]
    assert (ran.code, finding["level"]) == (1, "failure") and "missing.toml" in finding["found"]


def test_a_role_passes_once_it_has_what_each_finding_asks_for(role):
    site, name, url = role
    assert "may not use the schema" in checked(site, postgres_url=url)["postgres privileges"].found
    site.rows(f"GRANT USAGE ON SCHEMA ebbtide TO {name}")
    site.rows(f"GRANT SELECT ON ALL TABLES IN SCHEMA ebbtide TO {name}")
    assert having("failure", checked(site, postgres_url=url)) == {"postgres privileges"}
    site.rows(f"GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ebbtide TO {name}")

    found = checked(site, erasure, postgres_url=url)

    assert having("failure", found) == set()
    assert having("warning", found) == {"postgres privileges", "scrub tables", "scrub wal"}
    site.rows(f"GRANT MAINTAIN ON ALL TABLES IN SCHEMA ebbtide TO {name}")
    site.rows(f"GRANT pg_monitor, pg_checkpoint TO {name}")
    site.rows(f"GRANT EXECUTE ON FUNCTION pg_switch_wal TO {name}")
    assert having("warning", checked(site, erasure, postgres_url=url)) == {"postgres privileges"}


def test_risky_settings_of_postgres_are_named(role):
    site, name, url = role
    site.rows(f"ALTER ROLE {name} CONNECTION LIMIT 12")
    for setting in (
        "synchronous_commit = off",
        "log_min_duration_statement = '1h'",
        "log_parameter_max_length = -1",
    ):
        site.rows(f"ALTER ROLE {name} SET {setting}")

    found = checked(site, postgres_url=url)

    assert found["postgres durability"].change == "Turn synchronous_commit on."
    assert found["postgres log"].change == "Set log_parameter_max_length=0."
    assert "allows 12 connections" in found["postgres pooling"].found
    site.rows(f"ALTER ROLE {name} SET default_transaction_read_only = on")
    assert "read-only" in checked(site, postgres_url=url)["postgres connection"].found


def test_an_empty_database_needs_a_migration_and_perhaps_an_administrator(role, servers):
    site, _, url = role
    empty = {"dbname": f"test_{uuid4().hex[:12]}"}
    with psycopg.connect(servers["postgres_url"], autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {empty['dbname']}")
        try:
            owner = checked(site, postgres_url=make_conninfo(servers["postgres_url"], **empty))
            guest = checked(site, postgres_url=make_conninfo(url, **empty))
        finally:
            admin.execute(f"DROP DATABASE {empty['dbname']} WITH (FORCE)")

    assert (
        "ebbtide migrate" in owner["postgres schema"].found and owner["postgres indexes"].level == "skipped"
    )
    assert "CREATE SCHEMA" in guest["postgres privileges"].change


def test_missing_indexes_are_named(install):
    site = install()
    site.rows("DROP INDEX content_key")
    site.rows("ALTER TABLE banished DROP CONSTRAINT banished_pkey")

    assert checked(site)["postgres indexes"].found == "Missing or invalid: content_key, the key of banished."


def test_an_endpoint_s_batch_size_is_found_and_so_is_a_change_of_width(install):
    with serving_as("tei") as server:
        site = install(embedder="bag", embedder_url=server.url)
        site.start_worker()
        memory = site.scope()
        memory.remember("The boiler code is zq-17", kind="episodic")
        memory.settle(WAIT_S)
        server.reset()
        sound, sent = checked(site, models, embedder="another"), list(server.embedded)
        server.embed = lambda texts: bag_of_words(texts, 64)
        changed = checked(site, models)

    assert "32 texts a request" in sound["embedder batches"].found and "zq" not in str(sent)
    assert having("warning", sound) == {"embedder model"}
    assert changed["embedder width"].found == "It gives 64 dimensions, and the stored vectors have 96."


@pytest.mark.parametrize(
    ("reply", "level"), [(None, "ok"), ("Sure! It is about a ferry.", "warning"), (Raw(404), "failure")]
)
def test_the_language_model_must_answer_in_the_night_s_form(shared, endpoint, reply, level):
    if reply:
        endpoint.summarize = lambda notes: reply

    with closing(Runtime(Settings.load(**shared.options, llm_url=endpoint.url, llm_model="any"))) as rt:
        exam = Examination()
        exam.run("language model", "reply", lambda: models._language_model(rt))

    assert [each.level for each in exam.findings] == [level]


def test_a_ledger_that_went_back_or_is_another_is_noticed(install, tmp_path):
    site = install()
    site.rt.ledger.append(Revoked(uuid4(), site.rt.clock()))
    older = site.rt.ledger.path.read_bytes()
    site.rt.ledger.append(Revoked(uuid4(), site.rt.clock()))
    list(site.client.scopes())
    assert checked(site, erasure)["ledger position"].level == "ok"

    site.rt.ledger.path.write_bytes(older)

    assert "rolled back" in checked(site, erasure)["ledger position"].found
    assert "another ledger" in checked(site, erasure, home=tmp_path)["ledger position"].found


def test_a_bucket_must_take_writes(shared, object_storage):
    settings = object_storage.settings()
    reader = dict(zip(("ledger_access_key_id", "ledger_secret_access_key"), READER, strict=True))

    assert checked(shared, erasure, **settings)["ledger storage"].level == "ok"
    assert "s3:PutObject" in checked(shared, erasure, **settings | reader)["ledger storage"].change
