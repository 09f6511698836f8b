import hashlib
from uuid import uuid4

import pytest

from ebbtide.core.ops import tokens
from ebbtide.errors import InvalidInput, Refused
from ebbtide.models import metadata
from ebbtide.server.app import build

AGENT = """observe remember remember_many settle feedback close forget recall get list count why history lineage
    nodes conversations conversation cache/set cache/get proposals whoami scopes locate"""
REVIEWER = "update reopen restore find forgotten approve reject review"
OPERATOR = """retract retract_all retraction retraction/undo retraction/retry retractions audit policy
    set_policy maintain maintain_all retract_everywhere retraction_everywhere retraction_everywhere/undo"""
ALLOWED = {"agent": AGENT, "reviewer": f"{AGENT} {REVIEWER}", "operator": f"{AGENT} {REVIEWER} {OPERATOR}"}


@pytest.fixture(scope="module")
def bodies():
    """The schema of each verb's body, so that a new route is tested without being listed."""
    document = build(None).openapi()
    found = {}
    for path, methods in document["paths"].items():
        if path not in ("/healthz", "/readyz"):
            body = methods["post"].get("requestBody")
            name = body and body["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
            found[path.removeprefix("/v1/")] = document["components"]["schemas"].get(name, {})
    return found


def least(schema, **given):
    values = {"id": str(uuid4()), "text": "x", "query": "x", "key": "x", "value": 1, "outcome": "helped"}
    values |= {"memories": [], "messages": [], "ids": [], "overrides": {}}
    return {name: values[name] for name in schema.get("required", ()) if name != "scope"} | given


def test_no_verb_works_without_a_token_in_force(served, bodies):
    revoked = served.caller("operator", patterns=["*"])
    assert revoked("whoami") == {"name": revoked.name, "role": "operator", "all_scopes": True}
    tokens.revoke(served.installation.rt, revoked.name)

    for verb in bodies:
        for headers in ({}, {"Authorization": b"Bearer ebt_\xe9"}, revoked.headers):
            response = served.http.post(f"/v1/{verb}", content=b"{not json", headers=headers)
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), verb


@pytest.mark.parametrize("role", ALLOWED)
def test_a_role_may_call_exactly_its_verbs(served, bodies, role):
    caller = served.caller(role)

    allowed = {verb for verb in bodies if caller.refusal(verb, unknown=1) != (403, "role-forbidden")}

    assert allowed == set(ALLOWED[role].split())


def test_every_verb_refuses_a_scope_that_the_token_does_not_open(served, api, bodies):
    other = served.caller("operator")
    other("remember", text="Drinks tea", kind="episodic")
    scoped = {verb: schema for verb, schema in bodies.items() if "scope" in schema.get("properties", ())}

    for verb, schema in scoped.items():
        answers = [api.send(verb, **least(schema, scope=name)) for name in (other.scope, "nobody's")]
        assert (answers[0].status_code, answers[0].json()["code"]) == (403, "scope-forbidden"), verb
        assert answers[0].text == answers[1].text
    assert api.refusal("maintain_all") == (403, "scope-forbidden")
    assert len(scoped) > 25


@pytest.mark.parametrize(
    ("patterns", "opened", "shut"),
    [
        (["user:4"], ["user:4"], ["user:42", "user:", "user:4*", "User:4", "user:4 "]),
        (["user:*"], ["user:", "user:4", "user:4:work"], ["user", "users:4", "a:user:4", "*"]),
        (["a", "équipe/*"], ["a", "équipe/1"], ["ab", "equipe/1"]),
        (["a_%*"], ["a_%b"], ["abcd"]),
        (["*"], ["anything", "*"], []),
    ],
)
def test_a_pattern_is_an_exact_name_unless_it_ends_in_a_star(served, patterns, opened, shut):
    caller = served.caller("agent", patterns=patterns)

    statuses = {name: caller.send("count", scope=name).status_code for name in opened + shut}

    assert statuses == dict.fromkeys(opened, 200) | dict.fromkeys(shut, 403)


def test_an_id_from_another_scope_looks_like_a_missing_one(served, api, bodies):
    other = served.installation.scope()
    rule = other.forget(other.remember("No peanuts", kind="constraint", detect=False))
    retraction = other.retract(other.remember("Drinks tea", kind="episodic"), undo_window="1h")
    api("remember", text="Something of its own", kind="episodic")
    with_id = [verb for verb, schema in bodies.items() if "id" in schema.get("properties", ())]
    with_id = [verb for verb in with_id if "everywhere" not in verb]  # These refuse such a token outright.
    calls = [(verb, lambda id, verb=verb: least(bodies[verb], id=id)) for verb in with_id] + [
        ("retract", lambda id: {"ids": [id]}),
        ("remember", lambda id: {"text": "x", "sources": [id]}),
        ("remember", lambda id: {"text": "x", "supersedes": [id]}),
        ("cache/set", lambda id: {"key": "x", "value": 1, "sources": [id]}),
        *((verb, lambda id: {"after": id}) for verb in ("list", "forgotten", "retractions", "conversations")),
    ]

    for verb, body in calls:
        foreign = other.proposals()[0].id if verb in ("approve", "reject") else rule.id
        ids = (retraction.id if verb.startswith("retraction") else foreign, str(uuid4()))
        answers = [api.send(verb, **body(id)) for id in ids]
        assert answers[0].status_code == answers[1].status_code in (404, 409), verb
        assert answers[0].text.replace(ids[0], "") == answers[1].text.replace(ids[1], "")
    assert api("retractions")["items"] == []
    assert retraction.state != "undone" and len(other.proposals()) == 1


def test_no_table_keeps_a_token_or_the_name_of_its_retracted_scope(served):
    owner = served.caller("operator")
    owner("remember", text="Drinks tea", kind="episodic")

    def tables_with(secret):
        forms = [secret, secret.encode().hex(), hashlib.sha256(secret.encode()).hexdigest()]
        forms = forms[:2] if secret == owner.token else forms
        query = "SELECT 1 AS found FROM {} t WHERE t::text ~ ANY(%(forms)s)"
        return {name for name in metadata.tables if served.installation.rows(query.format(name), forms=forms)}

    assert (tables_with(owner.scope), tables_with(owner.token)) == ({"scope_name"}, set())
    retraction = owner("retraction", id=owner("retract_all")["id"], wait=60)

    assert retraction["receipt"]["counts"]["erased"] == 1
    assert tables_with(owner.scope) == set()
    assert [each["id"] for each in owner("retractions")["items"]] == [retraction["id"]]
    assert served.caller("operator").refusal("retraction", id=retraction["id"]) == (404, "not-found")
    assert served.caller("operator", patterns=["*"])("retraction", id=retraction["id"])["whole_scope"]
    assert owner("remember", text="A new start", kind="episodic")["status"] == "active"


@pytest.mark.parametrize("patterns", [[], [" "], ["team:*:agent"]])
def test_a_token_that_would_open_nothing_is_refused(shared, patterns):
    with pytest.raises(InvalidInput):
        tokens.create(shared.rt, "useless", "agent", patterns)


def test_a_name_is_taken_until_its_token_is_revoked(served):
    first = served.caller("agent")
    with pytest.raises(Refused):
        served.caller("agent", name=first.name)

    tokens.revoke(served.installation.rt, first.name)

    assert served.caller("agent", name=first.name)("whoami")["name"] == first.name
    assert first.refusal("whoami") == (401, "unauthorized")


def test_no_verb_shows_an_agent_the_content_of_a_forgotten_memory(served, bodies):
    agent = served.caller("agent")
    memory, reviewer = agent.memory, served.caller("reviewer", scope=agent.scope)
    marked = {"session": "s-zq", "environment": "e-zq", "metadata": {"code": "m-zq"}, "detect": False}
    old = memory.remember("The locker code is t-zq", key="locker", **marked)
    child = memory.remember("Has a locker", sources=[old], detect=False)
    doubt = memory.remember("There is no locker", key="locker", confidence=0.1, detect=False)
    assert "-zq" in agent.send("proposals").text
    assert "-zq" in agent("forget", id=old.id)["text"]
    calls = [("proposals", {"state": "withdrawn"}), ("recall", {"query": "locker code"})]
    calls += [("nodes", {"ids": [old.id]})] + [
        (verb, least(bodies[verb], id=each.id))
        for verb in AGENT.split()
        if "id" in bodies[verb].get("properties", ())
        for each in (old, child, doubt)
        if each is old or verb in ("why", "history", "lineage")
    ]

    def showing(caller):
        return {verb for verb, body in calls if "-zq" in caller.send(verb, **body).text}

    assert showing(agent) == set()
    assert showing(reviewer) == {"why", "history", "lineage", "nodes", "forget", "proposals"}
    assert agent("why", id=old.id)["events"][-1]["reason"] == "forgotten"
