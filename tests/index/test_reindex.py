import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import UUID, uuid4

import pytest

import ebbtide
from ebbtide.core.index import drift, indexing, mirror, reindexing, spaces
from tests.support.command import Command
from tests.support.endpoint import Gate, Raw, bag_of_words
from tests.support.installation import eventually

pytestmark = pytest.mark.slow

FACTS = {
    "Where is the spare key?": "The spare key is under the blue pot",
    "When does the ferry leave?": "The ferry leaves at noon on Sundays",
    "What is the cat called?": "The cat is called Biscuit",
}


@pytest.fixture
def own(install):
    installation = install()
    installation.start_worker()
    return installation


@pytest.fixture
def memory(own):
    scope = own.scope()
    scope.set_policy(detect_changes=False)
    scope.remember_many([{"text": text} for text in FACTS.values()])
    scope.settle()
    return scope


def in_use(own):
    with own.rt.db.connect() as sql:
        return spaces.in_use(sql)


def points(own, space):
    try:
        return {str(row[0]) for row in own.rt.vectors.page(space.collection, None, None, 10_000)}
    except ebbtide.NotFound:
        return None


def widths(own):
    return {row.width for row in own.rows("SELECT length(vector) AS width FROM embedding")}


def assert_recalls(memory):
    for question, fact in FACTS.items():
        hits = memory.recall(question)
        assert (hits[0].text, hits.unavailable) == (fact, [])
        assert hits[0].parts["similarity"] > 0.3


def pause_at(endpoint, text):
    """Hold the first request for this text."""
    gate = Gate()

    def embed(texts):
        if text in texts and not gate.reached.is_set():
            gate.hold()
        return bag_of_words(texts)

    endpoint.embed = embed
    return gate


def test_recall_writes_and_retractions_go_on_while_the_width_changes(own, memory, endpoint):
    # Past one page of the comparison, and past the size at which recall does without Qdrant.
    filler = [{"text": f"Parcel {n} arrived", "kind": "episodic"} for n in range(300)]
    memory.remember_many(filler)
    before, undone = memory.remember("My PIN is 7731"), memory.remember("The boiler is serviced in May")
    during = memory.remember("My badge is 5520")
    memory.settle()
    memory.retract(before).wait()
    held = memory.retract(undone, undo_window=timedelta(hours=1))
    old, gate = in_use(own)[0], pause_at(endpoint, during.text)
    with ThreadPoolExecutor(1) as pool, pytest.MonkeyPatch.context() as patch:
        patch.setattr(drift, "_PAGE", 100)
        running = pool.submit(own.client.reindex, embedder="bag", embedder_url=endpoint.url)
        gate.await_request()
        assert_recalls(memory)
        added = memory.remember("The bins go out on Tuesday")
        memory.settle()
        memory.retract(during).wait()
        gate.opened.set()
        while not running.done():
            assert_recalls(memory)
        report = running.result()
    (new,) = in_use(own)
    assert (report.outcome, report.embedder, new.url) == ("completed", "bag", endpoint.url)
    assert points(own, new) == {each.id for each in memory.list()} > {added.id}
    assert (points(own, old), widths(own)) == (None, {96})
    assert not {before.text, undone.text} & set(endpoint.embedded)
    assert not {before.id, during.id} & {hit.id for hit in memory.find("My PIN or badge")}
    held.undo()
    eventually(lambda: undone.id in points(own, new))
    assert memory.recall("When is the boiler serviced?")[0].id == undone.id


def test_a_lost_index_is_rebuilt_without_the_model_and_a_retracted_memory_stays_gone(install, endpoint):
    own = install(embedder="bag", embedder_url=endpoint.url)
    own.start_worker()
    memory = own.scope()
    kept, gone = memory.remember_many(
        [{"text": text, "detect": False} for text in ("I row", "My PIN is 7731")]
    )
    memory.settle()
    memory.retract(gone).wait()
    space = in_use(own)[0]
    own.rt.vectors.drop(space.collection)
    endpoint.embedded.clear()
    assert own.client.reindex().indexed == 1
    assert (points(own, space), endpoint.embedded) == ({kept.id}, [])
    assert [hit.id for hit in memory.find("My PIN")] == [kept.id]


def test_old_vectors_leave_work_for_a_scrub_and_a_late_writer_cannot_bring_them_back(own, memory, endpoint):
    old, ids = in_use(own)[0], [UUID(each.id) for each in memory.list()]
    with own.rt.db.connect() as sql:
        read_before_the_flip = sql.rows(mirror._POINTS, ids=ids, space=old.id)
    assert own.client.reindex(embedder="bag", embedder_url=endpoint.url).dropped == 3
    assert own.client.scrub().tables_rewritten > 0
    mirror._point_writer(own.rt, old)(read_before_the_flip, [])
    indexing.embed(own.rt, old, ids)
    assert (points(own, old), widths(own)) == (None, {96})
    own.rt.vectors.ensure(old.collection, 384)  # As left by a writer that died before it could look.
    memory.retract(ids[0]).wait()
    assert points(own, old) is None


def test_a_bad_embedder_fails_early_and_changes_nothing(own, memory, endpoint, tmp_path):
    before = own.rows("SELECT * FROM space")
    scripts = [lambda _: Raw(404), lambda _: Raw(200, "{}"), lambda texts: [[1.0, 2.0]] * len(texts)]
    for endpoint.embed in scripts:
        with pytest.raises(ebbtide.ConfigurationError, match="stays as it was"):
            own.client.reindex(embedder="bag", embedder_url=endpoint.url)
    with pytest.raises(ebbtide.ConfigurationError, match="must be a folder"):
        own.client.reindex(embedder=str(tmp_path))
    for url in ("ftp://127.0.0.1/v1", "http://[", endpoint.url.replace("//", "//me:secret@")):
        with pytest.raises(ebbtide.InvalidInput, match="URL"):
            own.client.reindex(embedder_url=url)
    with pytest.raises(ebbtide.Refused, match="nothing to abandon"):
        own.client.reindex(abandon=True)
    assert own.rows("SELECT * FROM space") == before
    assert_recalls(memory)


def test_an_embedder_that_only_the_caller_can_use_is_given_up(own, memory, endpoint):
    replies = iter([bag_of_words(["one", "other"])])
    endpoint.embed = lambda _: next(replies, Raw(401))
    before = in_use(own)
    with pytest.raises(ebbtide.ConfigurationError, match="A worker cannot use"):
        own.client.reindex(embedder="bag", embedder_url=endpoint.url)
    assert in_use(own) == before


def test_an_outage_of_the_new_embedder_stops_no_write_and_the_change_can_be_abandoned(own, memory, endpoint):
    old = in_use(own)[0]
    building, _ = reindexing.begin(own.rt, "bag", endpoint.url)
    reindexing.fill_page(own.rt, building.id, None)
    endpoint.embed = lambda _: Raw(503)
    added = memory.remember("The bins go out on Tuesday")
    memory.settle()
    assert added.id in points(own, old)
    with pytest.raises(ebbtide.Timeout, match="goes on"):
        own.client.reindex(timeout=0.3)
    with pytest.raises(ebbtide.Refused, match="under way"):
        own.client.reindex(embedder="another", embedder_url=endpoint.url)
    report = own.client.reindex(abandon=True)
    assert (report.outcome, report.embedder, report.dropped) == ("abandoned", old.model, 3)
    assert (in_use(own), points(own, building), widths(own)) == ([old], None, {384})
    assert_recalls(memory)


def test_the_command_resumes_a_terminated_run_and_embeds_nothing_twice(own, memory, endpoint):
    model = f"bag-{uuid4().hex[:6]}"
    building, _ = reindexing.begin(own.rt, model, endpoint.url)
    reindexing.fill_page(own.rt, building.id, None)
    endpoint.embed = lambda _: Raw(503)
    late = memory.remember("The bins go out on Tuesday")
    memory.settle()
    with pytest.raises(ebbtide.Timeout):
        own.client.reindex(timeout=0)
    workflow_id = f"{own.settings.task_queue}-reindex-{building.id}"
    own.temporal(lambda client: client.get_workflow_handle(workflow_id).terminate())
    endpoint.reset()
    ended = Command(own).attempt("reindex", "--json")
    report = json.loads(ended.out)
    assert (ended.code, report["outcome"], report["embedder"]) == (0, "completed", model)
    assert set(endpoint.embedded) == {late.text}
    assert_recalls(memory)
