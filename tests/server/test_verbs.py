from uuid import uuid4

import pytest

from ebbtide.domain.draft import Draft
from ebbtide.server.routes.writing import NewMemory


def test_remember_takes_every_argument_that_the_client_does():
    assert NewMemory.model_fields.keys() == Draft.model_fields.keys()


def test_a_write_is_recalled_with_its_constraints_and_a_prompt(api):
    rule = api("remember", text="Never book a night flight", kind="constraint", detect=False)
    said = api(
        "remember",
        text="Lives in Zürich 🏔",
        key="city",
        at="2026-03-01T10:00:00+01:00",
        ttl="36500d",
        metadata={"by": ["phone"]},
        importance=1,
        detect=False,
    )

    recalled = api("recall", query="where do they live?", k=1.0, where={"by": ["phone"]})

    assert (said["valid_from"], said["importance"]) == ("2026-03-01T10:00:00+01:00", 1)
    assert [hit["id"] for hit in recalled["hits"]] == [said["id"]]
    assert [each["id"] for each in recalled["constraints"]] == [rule["id"]]
    assert "Zürich 🏔" in recalled["prompt"] and "night flight" in recalled["prompt"]
    assert api("get", key="city") == api("get", id=said["id"]) == said
    assert api("count") == {"hot": 2, "warm": 0, "cold": 0}


def test_a_batch_with_a_bad_item_names_it_and_writes_nothing(api):
    response = api.send("remember_many", memories=[{"text": "fine"}, {"text": " "}])

    assert response.status_code == 422 and "`memories.1.text` is empty" in response.json()["message"]
    assert api("list")["items"] == []


def test_each_change_of_state_shows_in_why(api):
    id = api("remember", text="Drinks tea", kind="episodic")["id"]

    assert api("feedback", id=id, outcome="helped")["helped"] == 1
    assert api("update", id=id, ttl="1d")["expires_at"]
    assert api("close", id=id)["status"] == "closed"
    assert api("reopen", id=id)["status"] == "active"
    assert api("forget", id=id)["deleted_at"]
    assert api.refusal("get", id=id) == (404, "not-found")
    assert [hit["id"] for hit in api("find", query="tea")["hits"]] == [id]
    assert [hit["reason"] for hit in api("find", query="tea", widen=True)["hits"]] == ["matches the topic"]
    assert api("restore", id=id)["deleted_at"] is None

    actions = [event["action"] for event in api("why", id=id)["events"]]
    assert actions == ["written", "feedback", "updated", "closed", "reopened", "deleted", "restored"]


def test_update_rewords(api):
    old = api("remember", text="Likes tea", kind="preference", pinned=True, detect=False)

    new = api("update", id=old["id"], text="Likes green tea")

    assert (new["text"], new["kind"], new["pinned"]) == ("Likes green tea", "preference", True)


def test_a_long_lineage_is_cut_and_counted(api):
    root = api.memory.remember("root", kind="episodic")
    children = api.memory.remember_many({"text": f"{n}", "kind": "task", "sources": root} for n in range(3))

    lineage = api("lineage", id=root.id, limit=2)

    assert [node["id"] for node in lineage["descendants"]] == [each.id for each in children[:2]]
    assert lineage["descendant_count"] == 3


def test_the_cache_tells_a_stored_null_from_a_miss_and_misses_after_a_retraction(api):
    source = api("remember", text="Drinks tea", kind="episodic")["id"]
    entries = [api("cache/set", key=f"{each}", value=each, sources=[source]) for each in (None, {"a": 1})]

    assert api("cache/get", key="None") == {"value": None, "entry": entries[0]}
    assert api("cache/get", key="{'a': 1}") == {"value": {"a": 1}, "entry": entries[1]}
    api("retract", ids=[source])
    assert api("cache/get", key="{'a': 1}") == {"value": None, "entry": None}


@pytest.mark.parametrize(("verb", "state"), [("approve", "approved"), ("reject", "rejected")])
def test_a_decision_is_recorded_under_the_name_of_the_token(served, verb, state):
    reviewer = served.caller("reviewer")
    rule = reviewer("remember", text="No peanuts", kind="constraint", detect=False)["id"]
    assert reviewer("forget", id=rule)["awaiting_approval"]
    (proposal,) = reviewer("proposals")["items"]

    assert reviewer.refusal(verb, id=proposal["id"], by="someone-else") == (422, "invalid-input")
    reviewer(verb, id=proposal["id"], reason="asked twice")

    (decided,) = reviewer.memory.proposals(state=state)
    assert (decided.decided_by, decided.note) == (reviewer.name, "asked twice")


def test_a_retraction_is_previewed_undone_and_then_carried_to_its_receipt(api, client):
    said = api.memory.remember("I hate stable work", kind="episodic")
    derived = api.memory.remember("Values autonomy", kind="task", sources=said)

    preview = api("retract", ids=[said.id], dry_run=True)
    assert [each["text"] for each in preview["preview"]] == [said.text, derived.text]
    assert (preview["state"], api("retractions", scope=api.scope)["items"]) == ("planned", [])

    first = api("retract", ids=[said.id], undo_window="1h")
    assert api.refusal("get", id=derived.id) == (404, "not-found")
    assert api("retraction", id=first["id"], wait=0.05)["receipt"] is None
    assert api.refusal("retraction/retry", id=first["id"]) == (409, "refused")
    assert api("retraction/undo", id=first["id"])["state"] == "undone"
    assert api("get", id=derived.id)["text"] == derived.text

    second = api("retraction", id=api("retract", ids=[said.id], ref="T-1")["id"], wait=60)
    receipt = client.retraction(second["id"]).receipt
    assert second["receipt"] == receipt.model_dump(mode="json") and receipt.erased == [said.id, derived.id]
    assert second["id"] in second["temporal_url"]
    assert api.refusal("retraction/undo", id=second["id"]) == (409, "too-late")
    assert [each["id"] for each in api("retractions", ref="T-1")["items"]] == [second["id"]]


def test_policy_and_maintenance_act_on_the_scope(api):
    api.memory.remember_many({"text": f"note {n}", "kind": "task"} for n in range(3))
    assert api("settle", timeout=60) == {"settled": True}

    assert api("set_policy", overrides={"hot_cap": 1})["figures"]["hot_cap"] == 1
    assert api("policy")["version"] == api.memory.policy().version
    assert api("maintain", dry_run=True)["dry_run"]
    assert api("maintain")["failures"] == []

    assert api("count")["hot"] == 1
    assert api("review")["growth"]["live"] == 3


def test_pages_give_every_item_once_and_in_order(api):
    memory = api.memory
    versions = memory.remember_many({"text": f"v{n}", "kind": "task", "key": "k"} for n in range(5))
    for each in memory.remember_many(
        {"text": f"r{n}", "kind": "constraint", "detect": False} for n in range(5)
    ):
        memory.forget(each)
    gone = [memory.forget(memory.remember(f"g{n}", kind="task")) for n in range(5)]
    held = [memory.retract(each, undo_window="1h") for each in gone[:3]]
    memory.settle()

    for verb, body, expected in [
        ("list", {}, memory.list()),
        ("history", {"id": versions[0].id}, versions),
        ("forgotten", {}, memory.forgotten()),
        ("proposals", {}, memory.proposals()),
        ("retractions", {"scope": api.scope}, held[::-1]),
    ]:
        pages = list(api.pages(verb, limit=2, **body))
        assert len(pages) > 1 and max(map(len, pages)) == 2
        assert [item["id"] for page in pages for item in page] == [each.id for each in expected]
    earlier = [row.id for row in memory.audit()]
    paged = [row["id"] for page in api.pages("audit", limit=2) for row in page]
    assert len(earlier) > 2 and paged[: len(earlier)] == earlier


def test_deciding_a_page_of_proposals_does_not_lose_the_next(api):
    for n in range(3):
        api.memory.forget(api.memory.remember(f"rule {n}", kind="constraint", detect=False))

    rejected = [api("reject", id=each["id"]) for page in api.pages("proposals", limit=1) for each in page]

    assert len(rejected) == 3 and api.memory.proposals() == []


def test_scopes_are_listed_by_prefix_and_just_those_that_the_token_opens(served):
    stem = uuid4().hex[:8]
    for name in ("a", "b", "b1", "b2", "c", "d"):
        served.installation.client.scope(stem + name).set_policy(hot_cap=9)
    agent = served.caller("agent", patterns=[f"{stem}b*", f"{stem}d"])

    def listed(**body):
        return [name.removeprefix(stem) for page in agent.pages("scopes", limit=2, **body) for name in page]

    assert listed() == ["b", "b1", "b2", "d"]
    assert listed(prefix=f"{stem}b") == ["b", "b1", "b2"]


def test_observe_takes_messages_as_a_chat_api_gives_them(api):
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
    said = {
        "role": "user",
        "content": [{"type": "text", "text": "hello"}],
        "id": 1,
        "at": "2026-03-01T09:00:00Z",
    }
    (turn,) = api("observe", messages=[call, said], session="s1")["memories"]
    assert (turn["text"], turn["role"], turn["valid_from"]) == ("hello", "user", said["at"])
    assert api("observe", messages=[said], session="s1")["memories"][0]["id"] == turn["id"]
