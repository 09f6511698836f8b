"""The routes that the console reads through."""

import json
from types import SimpleNamespace
from uuid import uuid4

import pytest

from ebbtide.core.memories.conversations import MAX_FACTS


def say(memory, text, session="monday", **more):
    return memory.remember(text, kind="episodic", session=session, detect=False, **more)


@pytest.fixture
def move(api):
    """Two turns in two sessions, and a fact from each. The second fact replaces the first."""
    memory, it = api.memory, SimpleNamespace()
    it.then, it.now = say(memory, "I live in Leeds"), say(memory, "We are in Ghent now", "friday")
    it.leeds = memory.remember("Home: Leeds", key="home", sources=it.then, detect=False)
    it.ghent = memory.remember("Home: Ghent", key="home", sources=it.now, detect=False)
    return it


def test_a_turn_has_its_facts_and_what_replaced_them(api, move):
    api.memory.cache.set("answer", "a cached reply", sources=[move.then])
    api.memory.remember("A conclusion", sources=[move.then, move.now], strategy="reflect@1", detect=False)

    (turn,) = api("conversation", id=move.leeds.id)["items"]

    (fact,) = turn["facts"]
    assert (turn["id"], turn["memory"]["outdated"], turn["more_facts"]) == (move.then.id, True, False)
    assert (fact["memory"]["id"], fact["memory"]["status"]) == (move.leeds.id, "closed")
    assert fact["replaced_by"] == turn["replaced_by"]
    assert fact["replaced_by"] == {"memory": api("get", id=move.ghent.id), "turn_id": move.now.id}

    api.memory.remember_many({"text": f"{n}", "kind": "task", "sources": move.now} for n in range(MAX_FACTS))
    (turn,) = api("conversation", id=move.now.id)["items"]
    assert (len(turn["facts"]), turn["more_facts"]) == (MAX_FACTS, True)


def test_a_conversation_shows_nothing_retracted_and_an_agent_nothing_forgotten(served, api, move):
    agent = served.caller("agent", scope=api.scope)

    def shown(caller):
        pages = [caller("conversation", id=each.id) for each in (move.then, move.now)]
        text = json.dumps([pages, caller("conversations")])
        return pages[1]["items"][0]["existence"], "Ghent" in text, "friday" in text

    held = api.memory.retract(move.now, undo_window="1h")
    assert shown(api) == shown(agent) == ("held", False, False)
    held.undo()
    assert shown(agent) == ("live", True, True)
    api.memory.forget(move.now), api.memory.forget(move.ghent)
    assert (shown(api), shown(agent)) == (("deleted", True, True), ("deleted", False, False))
    api.memory.retract(move.now).wait()
    assert shown(api) == ("erased", False, False)


def test_conversations_and_their_turns_are_paged(api):
    loose = say(api.memory, "no session", None)
    said = [say(api.memory, f"turn {n}", f"s{n % 2}") for n in range(10)]
    for n in range(3):
        api.memory.forget(say(api.memory, f"gone {n}", f"gone {n}"))
    even = [each.id for each in said[::2]]

    def ids(verb, **body):
        return [[item["id"] for item in page] for page in api.pages(verb, limit=2, **body)]

    assert ids("conversations") == [[said[1].id, said[0].id], [loose.id]]
    assert [each["turn_count"] for each in api("conversations")["items"]] == [5, 5, 1]
    assert ids("conversation", id=even[1]) == [even[1:3], even[3:]]
    assert ids("conversation", id=even[3], backward=True) == [[even[2], even[1]], [even[0]]]
    assert api.refusal("conversation", id=even[0], after=loose.id) == (404, "not-found")
    assert api.refusal("conversation", id=api.memory.remember("x", kind="task").id) == (404, "not-found")


def test_the_passages_of_a_long_turn_are_neither_counted_nor_taken_for_facts(api):
    (turn,) = api.memory.observe([{"role": "assistant", "content": "Here is a long reply. " * 60}])
    api.memory.settle()
    passage = api.memory.lineage(turn).descendants[-1]

    assert sum(api("count").values()) == len(api("list")["items"]) == 1
    (shown,) = api("conversation", id=passage.id)["items"]
    assert (shown["id"], shown["facts"]) == (turn.id, [])


def test_an_id_is_located_only_for_a_token_that_opens_its_scope(served, api, move):
    here = {"scope": api.scope, "scope_id": api.memory.id, "turn_id": None}
    retraction = api.memory.retract(move.now, undo_window="1h")
    stranger = served.caller("operator")

    assert api("locate", scope=api.scope) == api("locate", id=api.memory.id) == here
    assert api("locate", id=retraction.id) == here
    assert api("locate", id=move.leeds.id) == here | {"turn_id": move.then.id}
    ids = (api.memory.id, retraction.id, move.leeds.id, str(uuid4()))
    assert len({stranger.send("locate", id=each).text for each in ids}) == 1
    assert stranger.refusal("locate", id=move.leeds.id) == (404, "not-found")
    assert (
        api.refusal("locate") == api.refusal("locate", scope=api.scope, id=ids[0]) == (422, "invalid-input")
    )
    assert stranger("nodes", ids=[move.leeds.id]) == {"nodes": []}
    texts = [each["text"] for each in api("nodes", ids=[move.ghent.id, move.leeds.id])["nodes"]]
    assert texts == ["Home: Leeds", None]


def test_the_tally_counts_each_thing_once_as_the_receipt_does(api, shared):
    memory = api.memory
    gone, said = say(memory, "erased before"), say(memory, "I hate stable work")
    memory.retract(gone).wait()
    memory.remember("Values autonomy", kind="task", sources=said)
    memory.cache.set("derived", 1, sources=[said])
    named = memory.cache.set("named", 2, sources=[said])
    tally = {"memories": 1, "derived": 1, "cache_entries": 2}
    assert api("retract_all", dry_run=True)["tally"] == tally | {"memories": 2, "derived": 0}

    done = api("retraction", id=api("retract", ids=[gone.id, said.id, named.id])["id"], wait=60)

    assert done["tally"] == api("retractions", scope=api.scope)["items"][0]["tally"] == tally
    assert (done["receipt"]["counts"]["erased"], done["receipt"]["counts"]["cache_entries"]) == (4, 2)
    shared.rows(
        "UPDATE retraction SET plan = plan - 'memory_count' - 'derived_count' WHERE id = %(id)s",
        id=done["id"],
    )
    assert api("retraction", id=done["id"])["tally"]["cache_entries"] == 2


@pytest.mark.parametrize("way", ["retract", "retract_all", "reject"])
def test_why_gives_a_retraction_and_its_undoing_in_order(api, way):
    memory = api.memory
    said = say(memory, "Peanuts make me ill")
    rule = memory.remember("No peanuts", kind="constraint", sources=said, detect=False)
    held = memory.retract_all(undo_window="1h") if way == "retract_all" else memory.retract(said)
    later = say(memory, "Written since")

    memory.reject(memory.proposals()[0], by="mira") if way == "reject" else held.undo()
    held.undo()

    during = {"retract": ["proposed"], "retract_all": [], "reject": ["proposed", "rejected"]}[way]
    assert [each.action for each in memory.why(rule).events] == ["written", "held", *during, "released"]
    _, hidden, released = memory.why(said).events
    assert hidden.detail == released.detail == {"retraction": held.id}
    assert (hidden.reason, released.reason) == ("privacy", "undone") and hidden.at < released.at
    assert len(memory.why(later).events) == 1
