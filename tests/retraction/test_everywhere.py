import asyncio
import json
from uuid import uuid4

import pytest

import ebbtide
from ebbtide.core.retraction import selecting
from tests.support.command import Command
from tests.support.installation import WAIT_S


@pytest.fixture
def leak(shared):
    """A secret, the three scopes that hold it, and a memory in each that does not."""
    secret, holders = f"sk_{uuid4().hex}", [shared.scope() for _ in range(3)]
    for memory in holders:
        said = memory.remember(f"The key is {secret}", kind="task")
        memory.remember_many(
            [{"text": "Has a key", "kind": "task", "sources": said}, {"text": "Tea", "kind": "task"}]
        )
    return secret, sorted(holders, key=lambda memory: memory.id)


def sizes(holders):
    return [len(list(memory.list())) for memory in holders]


def test_a_search_that_is_cut_short_goes_on_where_it_was_and_gives_one_receipt(shared, leak, monkeypatch):
    (secret, holders), client, run_id = leak, shared.client, uuid4()
    dry = client.retract_everywhere(containing=secret, dry_run=True)
    assert ([each.scope_id for each in dry.retractions], sizes(holders)) == (
        [m.id for m in holders],
        [3, 3, 3],
    )
    searched, search = [], selecting.Scan.search

    def failing_once(scan, view):
        searched.append(str(view.id))
        if searched[-1] == holders[1].id and searched.count(holders[1].id) == 1:
            raise ebbtide.Unavailable("Postgres", "It went away.")
        search(scan, view)

    monkeypatch.setattr(selecting.Scan, "search", failing_once)
    with pytest.raises(ebbtide.Unavailable):
        client.retract_everywhere(containing=secret, ref="INC-7", id=run_id)
    begun = client.retraction_everywhere(run_id)
    assert (begun.state, begun.receipt, sizes(holders)) == ("searching", None, [1, 3, 3])
    with pytest.raises(ebbtide.Refused, match="to go on"):
        begun.wait(WAIT_S)

    receipt = client.retract_everywhere(containing=secret, id=run_id).wait(WAIT_S)

    assert (sizes(holders), searched.count(holders[0].id)) == ([1, 1, 1], 1)
    assert (receipt.ref, receipt.counts["erased"], receipt.times_resumed) == ("INC-7", 6, 1)
    assert receipt.scopes_searched == len(set(searched))
    assert {scope: part.signature for scope, part in receipt.scopes.items()} == {
        each.scope_id: each.receipt.signature for each in begun.retractions
    }
    with pytest.raises(ebbtide.Refused, match="has ended"):
        client.retract_everywhere(containing="another string", id=run_id)
    with pytest.raises(ebbtide.TooLate):
        begun.undo()
    shared.rows(
        "UPDATE retraction SET receipt = jsonb_set(receipt, '{counts,erased}', '9') WHERE id = %(id)s::uuid",
        id=begun.retractions[0].id,
    )
    with pytest.raises(ebbtide.WorkFailed, match="altered"):
        begun.wait(WAIT_S)


def test_the_async_client_undoes_it_in_every_scope(shared, leak):
    secret, holders = leak

    async def main():
        async with ebbtide.AsyncClient(**shared.options) as client:
            started = await client.retract_everywhere(containing=secret, undo_window="1h")
            assert sizes(holders) == [1, 1, 1]
            await (await client.retraction_everywhere(started.id)).undo()
            assert {started.state, *(each.state for each in started.retractions)} == {"undone"}
            with pytest.raises(ebbtide.Refused, match="undone"):
                await started.wait(WAIT_S)

    asyncio.run(main())
    assert sizes(holders) == [3, 3, 3]


def test_the_command_gives_a_receipt_that_verifies_offline(shared, leak, tmp_path):
    (secret, holders), run = leak, Command(shared)
    one = ("--scope-id", holders[0].id)
    assert run.json("retract", "--containing", "-", *one, stdin=secret.encode())["counts"]["erased"] == 2
    assert "2 of " in run("retract-everywhere", "--containing", secret, "--dry-run")

    receipt = run.json("retract-everywhere", "--containing", "-", stdin=secret.encode())

    (tmp_path / "key.pem").write_text(run("receipt", "key"))
    verify = ("receipt", "verify", "-", "--key", tmp_path / "key.pem")
    assert holders[2].id in run(*verify, stdin=json.dumps(receipt).encode())
    assert run.attempt(*verify, stdin=json.dumps(receipt | {"scopes": {}}).encode()).code == 1
    assert run.json("retraction-everywhere", "wait", receipt["everywhere_id"]) == receipt
    assert sizes(holders) == [1, 1, 1]
