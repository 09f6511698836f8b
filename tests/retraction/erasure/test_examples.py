from datetime import timedelta

import pytest

from ebbtide.workers.wiring import load_extensions
from examples import sink, strategy
from tests.support.installation import WAIT_S, eventually


@pytest.fixture
def run_with(install, tmp_path, monkeypatch):
    def start(extensions):
        monkeypatch.setattr(sink.index, "_path", str(tmp_path / "search.db"))
        site = install()
        site.start_worker(load_extensions(extensions))
        return site

    return start


def test_the_sink_example(run_with, capsys, tmp_path):
    sink.main(run_with("examples.sink:extensions").client)

    printed = capsys.readouterr().out.splitlines()
    assert {
        "indexed: ['Saw Dr Okafor about the migraines']",
        "after an undo: ['Saw Dr Okafor about the migraines']",
        "after a retraction: []",
        "stores in the receipt: ['cache', 'postgres', 'qdrant', 'search-index']",
    } <= set(printed)
    assert b"Okafor" not in (tmp_path / "search.db").read_bytes()


def test_the_example_sink_is_refilled_by_an_undo_and_refuses_a_late_write(run_with):
    memory = run_with("examples.sink:extensions").scope()
    episode = memory.remember("Saw a heron", kind="episodic")
    sink.index.add(memory, episode)

    retraction = memory.retract(episode, undo_window=timedelta(hours=1))
    eventually(lambda: not sink.index.search("heron"))
    retraction.undo()
    memory.settle(WAIT_S)
    assert sink.index.search("heron") == ["Saw a heron"]

    memory.retract(episode).wait(WAIT_S)
    sink.index.add(memory, episode)
    assert sink.index.search("heron") == []


def test_the_strategy_example(run_with, capsys):
    strategy.main(run_with("examples.strategy:extensions").client)

    printed = capsys.readouterr().out.splitlines()
    assert {"before: Has travelled to Lisbon, Oslo, Tunis", "after: Has travelled to Lisbon, Tunis"} <= set(
        printed
    )
