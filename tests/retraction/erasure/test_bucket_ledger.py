"""The ledger in a bucket of a real S3-compatible server."""

import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import UUID, uuid4

import pytest
from botocore.exceptions import EndpointConnectionError

import ebbtide
from ebbtide.core.ops import tokens
from ebbtide.core.retraction import ledger_replay
from ebbtide.errors import Absent, BadCredentials, Unavailable
from ebbtide.settings import Settings
from ebbtide.stores.ledger import Erasure, FileLedger, Held, Undone, base, merging, open_ledger
from ebbtide.workflows.steps import MAX_ATTEMPTS
from tests.support.installation import WAIT_S, eventually
from tests.support.object_storage import READER

pytestmark = pytest.mark.slow


def erasure():
    return Erasure(uuid4(), "privacy", [uuid4(), uuid4()], uuid4())


def opened(settings):
    return open_ledger(Settings.load(**settings))


def hooks(ledger):
    ledger.head()
    return ledger._folder._client.meta.events


def requests_of(ledger):
    sent = []
    hooks(ledger).register("before-send.s3", lambda request, **_: sent.append(request.method))
    return sent


def cut_off(ledger):
    """Gives what puts it back."""

    def refuse(**_):
        raise EndpointConnectionError(endpoint_url="")

    hooks(ledger).register("before-call.s3", refuse)
    return lambda: ledger._folder._client.meta.events.unregister("before-call.s3", refuse)


class Backup:
    def __init__(self, site, stack, file):
        self._site, self._stack, self._file = site, stack, file
        self._run("pg_dump", "--format=custom", f"--file={file}")

    def restore(self):
        self._site.stop_workers()
        self._site.rows("DROP SCHEMA ebbtide CASCADE")
        self._run("pg_restore", "--single-transaction", self._file)

    def _run(self, program, *arguments):
        database = f"--dbname={self._site.options['postgres_url']}"
        subprocess.run([self._stack.program(program), database, *arguments], check=True)


def test_concurrent_writers_make_one_ledger_in_one_order(object_storage):
    settings, written = object_storage.settings(), [erasure() for _ in range(72)]
    writers = [opened(settings) for _ in range(4)]

    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda writer, entry: writer.append(entry), writers * 18, written))

    reader = writers[0]
    found = list(reader.read())
    assert reader.head() == (*ids, 72) and [position for _, position in found] == list(range(1, 73))
    assert sorted((entry for entry, _ in found), key=str) == sorted(written, key=str)
    assert list(reader.read(70)) == found[70:]
    sent = requests_of(reader)
    reader.head()
    assert sent == ["GET"]


def test_a_deleted_object_is_reported_and_its_number_is_not_used_again(object_storage):
    settings, (first, lost, last, later) = object_storage.settings(), (erasure() for _ in range(4))
    ledger = opened(settings)
    for entry in (first, lost, last):
        ledger.append(entry)
    prefix = settings["ledger_url"].rpartition("/")[2]
    object_storage.s3.delete_object(Bucket=object_storage.bucket, Key=f"{prefix}/1-999999999997.jsonl")

    ledger.append(later)

    assert list(ledger.read()) == [(first, 1), (None, 2), (last, 3), (later, 4)]


def test_a_server_that_ignores_conditional_writes_gets_no_entry(object_storage):
    ledger = opened(object_storage.settings())
    hooks(ledger).register(
        "before-parameter-build.s3.PutObject", lambda params, **_: params.pop("IfNoneMatch")
    )

    with pytest.raises(Absent, match="If-None-Match"):
        ledger.append(erasure())

    assert list(ledger.entries()) == []


@pytest.mark.parametrize("name", ["diary.txt", "0-header.jsonl"])
def test_a_prefix_with_other_objects_is_refused_and_left_as_it_is(object_storage, name):
    settings = object_storage.settings()
    place = {"Bucket": object_storage.bucket, "Prefix": settings["ledger_url"].rpartition("/")[2]}
    object_storage.s3.put_object(Bucket=place["Bucket"], Key=f"{place['Prefix']}/{name}", Body=b"a diary")

    with pytest.raises(ebbtide.ConfigurationError, match="not an erasure ledger"):
        opened(settings).append(erasure())

    assert [each["Size"] for each in object_storage.s3.list_objects_v2(**place)["Contents"]] == [7]


@pytest.mark.parametrize(
    ("wrong", "kind", "advice"),
    [
        ({"ledger_secret_access_key": "wrong-zq"}, BadCredentials, "EBBTIDE_LEDGER_SECRET_ACCESS_KEY"),
        (
            {"ledger_access_key_id": READER[0], "ledger_secret_access_key": READER[1]},
            BadCredentials,
            "PutObject",
        ),
        ({"ledger_url": "s3://no-such-bucket/ledger"}, Absent, "no such bucket"),
        ({"ledger_url": "https://ledgers/ledger"}, ebbtide.ConfigurationError, "s3://BUCKET/PREFIX"),
        ({"ledger_endpoint": "127.0.0.1"}, ebbtide.ConfigurationError, "https://HOST:PORT"),
        ({"ledger_secret_access_key": None}, ebbtide.ConfigurationError, "or neither"),
        ({"ledger_file": "ledger.jsonl"}, ebbtide.ConfigurationError, "not both"),
    ],
)
def test_a_wrong_setting_is_named(object_storage, wrong, kind, advice):
    with pytest.raises(kind, match=advice) as raised:
        opened(object_storage.settings(**wrong)).append(erasure())

    assert "zq" not in str(raised.value)


def test_a_server_that_is_down_is_an_outage(object_storage):
    with socket.socket() as deaf, pytest.raises(Unavailable, match="EBBTIDE_LEDGER_ENDPOINT"):
        deaf.bind(("127.0.0.1", 0))
        opened(object_storage.settings(ledger_endpoint=f"http://127.0.0.1:{deaf.getsockname()[1]}")).head()


@pytest.mark.parametrize(
    ("status", "page"), [(404, b"Not found"), (200, b"<html></html>"), (200, b"Welcome")]
)
def test_a_proxy_s_page_never_passes_for_an_empty_ledger(object_storage, status, page):
    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(page)

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy, pytest.raises(Unavailable):
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            opened(object_storage.settings(ledger_endpoint=f"http://127.0.0.1:{proxy.server_port}")).head()
        finally:
            proxy.shutdown()


def test_a_client_on_another_host_asks_the_bucket_nothing_until_a_restore(
    install, object_storage, shared_stack, tmp_path, monkeypatch
):
    monkeypatch.setattr(base, "LOOK_EVERY_S", 3600)
    site = install(**object_storage.settings())
    site.start_worker()
    secret, kept = (site.client.scope("user:1").remember(text, kind="episodic") for text in ("X123", "Tea"))
    _, token = tokens.create(site.rt, "leaked", "agent", ["*"])
    elsewhere = site.new_client(home=tmp_path)
    memory = elsewhere.scope("user:1")
    assert len(list(memory.list())) == 2
    sent, backup = requests_of(elsewhere._session._rt.ledger), Backup(site, shared_stack, tmp_path / "dump")

    site.client.scope("user:1").retract(secret).wait(WAIT_S)
    tokens.revoke(site.rt, "leaked")
    assert ([each.id for each in memory.list()], sent) == ([kept.id], [])
    backup.restore()
    assert len(site.rows("SELECT FROM content")) == 2

    assert [each.id for each in memory.list()] == [kept.id]
    assert (len(site.rows("SELECT FROM content")), tokens.authenticate(site.rt, token)) == (1, None)
    assert list(site.settings.home.iterdir()) == []


def test_without_the_bucket_a_client_goes_on_unless_the_database_was_restored(
    install, object_storage, shared_stack, tmp_path, monkeypatch
):
    monkeypatch.setattr(base, "LOOK_EVERY_S", 0)
    site = install(**object_storage.settings())
    memory = site.scope()
    note, backup = memory.remember("A note", kind="episodic"), Backup(site, shared_stack, tmp_path / "dump")
    cut_off(site.client._session._rt.ledger)

    assert memory.get(note.id).text == "A note"
    backup.restore()

    with pytest.raises(Unavailable, match="Object storage"):
        memory.get(note.id)


def test_a_retraction_hides_at_once_and_waits_for_the_bucket(install, object_storage):
    site = install(**object_storage.settings())
    worker, memory = site.start_worker(), site.scope()
    note = memory.remember("A note", kind="episodic")
    memory.settle(WAIT_S)
    reconnect = cut_off(worker.ledger)

    retraction = memory.retract(note)

    failed = "SELECT FROM audit WHERE error_code = 'object-storage-unavailable' AND attempt > %(most)s"
    eventually(lambda: site.rows(failed, most=MAX_ATTEMPTS))
    assert (list(memory.list()), retraction.receipt) == ([], None)
    reconnect()
    assert retraction.wait(WAIT_S).erased == [note.id]
    assert [each.event for each in site.rt.ledger.entries()] == ["held", "erased"]


def test_an_entry_whose_writer_died_is_applied_at_the_next_look(install, object_storage, monkeypatch):
    monkeypatch.setattr(base, "LOOK_EVERY_S", 0)
    site = install(**object_storage.settings())
    memory = site.scope()
    note = memory.remember("A note", kind="episodic")

    site.rt.ledger.append(Erasure(UUID(memory.id), "forgotten", [UUID(note.id)]))

    assert list(memory.list()) == []


def test_a_file_moves_into_a_bucket_and_again_for_its_latest_entries(object_storage, command, tmp_path):
    settings, file = object_storage.settings(), FileLedger(tmp_path / "ledger.jsonl")
    written = [erasure() for _ in range(1_500)]
    file.append(*written[:-1])
    assert "There is no ledger" in command(settings, "ledger", "import", tmp_path / "missing").err

    first = command(settings, "ledger", "import", file.path, "--json").json
    file.append(written[-1])
    second = command(settings, "ledger", "import", file.path, "--json").json

    assert (first["added"], second) == (1_499, {"added": 1, "present": 1_499, "unreadable": 0})
    assert list(opened(settings).entries()) == written
    assert len(command(settings, "ledger", "show", "--json").json) == 1_500


def test_an_undo_made_after_the_switch_outlasts_its_imported_retraction(install, object_storage, tmp_path):
    site, file = install(**object_storage.settings()), FileLedger(tmp_path / "ledger.jsonl")
    memory = site.scope()
    note, asked = memory.remember("A note", kind="episodic"), (UUID(memory.id), uuid4())
    file.append(Held(*asked, "privacy", None, datetime.now(UTC), [], [UUID(note.id)], None, None))
    site.rt.ledger.append(Undone(*asked))

    merging.merge(file, site.rt.ledger)

    assert ledger_replay.catch_up(site.rt, from_start=True) == {"held": 1, "undone": 1}
    assert memory.get(note.id).text == "A note"
