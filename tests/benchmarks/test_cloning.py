import pytest

from benchmarks.speed import cloning
from benchmarks.speed.installation import Installation
from benchmarks.speed.systems import Ebbtide
from benchmarks.speed.texts import Texts
from ebbtide.client.sync import runtime_of
from ebbtide.core.index import drift, spaces


@pytest.mark.slow
def test_a_copied_scope_answers_like_the_one_that_was_written(tmp_path):
    seed, target, texts = Installation(tmp_path / "seed"), Installation(tmp_path / "target"), Texts()
    stored = texts.memories(80)
    try:
        seed.up()
        with seed.client() as written:
            Ebbtide(written).load({"model": stored})
            cloning.fill(target, seed, {"one": "model", "two": "model"})
            target.stack.up(["postgres", "qdrant"])
            with target.client() as copied:
                for query in [texts.query(stored) for _ in range(3)]:
                    wanted, found = written.scope("model").find(query), copied.scope("two").find(query)
                    assert len(found) > 1 and not found.unavailable
                    assert [hit.text for hit in found] == [hit.text for hit in wanted]
                    assert [hit.score for hit in found] == pytest.approx([hit.score for hit in wanted])
                rt = runtime_of(copied)
                with rt.db.connect() as sql:
                    [space] = spaces.in_use(sql)
                assert rt.vectors.count(space.collection) == 160
                assert drift.compare(rt, space, None, leave_queued=False) == ([], None)
    finally:
        seed.stack.down()
        target.stack.down()
