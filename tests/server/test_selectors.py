from uuid import uuid4


def test_selectors_take_one_scope_and_every_scope_needs_a_token_for_all(served, api):
    secret, admin = f"sk_{uuid4().hex}", served.caller("operator", patterns=["*"])
    mine = api("remember", text=f"It is {secret}", kind="task", session="a", metadata={"level": 3})
    admin("remember", text=f"So is this, {secret}", kind="task")

    for selector in ({"containing": secret}, {"session": "a"}, {"where": {"level": {"$gt": 2}}}):
        assert api("retract", **selector, dry_run=True)["plan"]["targets"] == [mine["id"]]
    assert api("find", query="it is", where={"level": {"$gt": 3}})["hits"] == []
    assert api.refusal("list", where={"level": {"$above": 2}})[0] == 422
    assert api.refusal("retract_everywhere", containing=secret) == (403, "scope-forbidden")
    assert admin("retract_all", scope=uuid4().hex, dry_run=True)["scope_existed"] is False

    started = admin("retract_everywhere", containing=secret)

    assert api.refusal("retraction_everywhere", id=started["id"]) == (403, "scope-forbidden")
    receipt = admin("retraction_everywhere", id=started["id"], wait="60s")["receipt"]
    assert set(receipt["scopes"]) == {api.memory.id, admin.memory.id}
    assert admin.refusal("retraction_everywhere/undo", id=started["id"]) == (409, "too-late")
