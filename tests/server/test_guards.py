import json
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.conninfo import make_conninfo

from ebbtide.domain.checks import MAX_JSON_DEPTH
from ebbtide.server import access, body
from tests.server.serving import Served

PRIVATE = "zq-private-zq"


@pytest.mark.parametrize(
    ("verb", "arguments", "named"),
    [
        ("remember", {"text": PRIVATE * 10_000}, "`text` has 130,000 characters"),
        ("remember", {"text": PRIVATE + "\0"}, "NUL"),
        ("remember", {"text": PRIVATE + "\ud800"}, "surrogate"),
        ("remember", {"text": [PRIVATE]}, "`text` must be a string"),
        ("remember", {"text": "x", PRIVATE: 1}, "not known"),
        ("remember", {"text": "x", PRIVATE + "\ud800": 1}, "not known"),
        ("remember", {"text": "x", "kind": PRIVATE}, "`kind`"),
        ("remember", {"text": "x", "at": PRIVATE}, "`at`"),
        ("remember", {"text": "x", "at": "2026-03-01T09:00:00"}, "time zone"),
        ("remember", {"text": "x", "ttl": PRIVATE}, "`ttl`"),
        ("remember", {"text": "x", "at": "2026"}, "`at` must be a time"),
        ("remember", {"text": "x", "ttl": True}, "`ttl`"),
        ("remember", {"text": "x", "pinned": "yes"}, "`pinned`"),
        ("remember", {"text": "x", "sources": [PRIVATE]}, "`sources.0`"),
        ("remember", {"text": "x", "metadata": {PRIVATE + "\ud800": 1}}, "`metadata`"),
        ("remember_many", {"memories": [{"text": "x", PRIVATE: 1}]}, "`memories.0` has a field"),
        ("retract_all", {"ref": f"{PRIVATE} {PRIVATE}"}, "`ref`"),
        ("set_policy", {"overrides": {PRIVATE: 1}}, "hot_cap"),
        ("set_policy", {"overrides": {"hot_cap": PRIVATE}}, "`hot_cap`"),
        ("settle", {"timeout": "1h"}, "at most 60 s"),
        ("list", {"limit": 501}, "`limit`"),
    ],
)
def test_bad_input_is_named_and_never_repeated(served, api, verb, arguments, named):
    content = json.dumps({"scope": api.scope} | arguments)

    response = served.http.post(f"/v1/{verb}", content=content, headers=api.headers)

    assert (response.status_code, response.json()["code"]) == (422, "invalid-input")
    assert named in response.json()["message"] and "zq" not in response.text


@pytest.mark.parametrize(
    "content", [b"", b'{"zq', b'{"k": NaN}', b'"\xff"', '{"scope": "a"}'.encode("utf-16"), b"9" * 5_000]
)
def test_a_body_that_is_not_json_in_utf8_is_refused(served, api, content):
    response = served.http.post("/v1/list", content=content, headers=api.headers)

    assert (response.status_code, response.json()["code"]) == (400, "invalid-json")
    assert "zq" not in response.text


def test_a_form_is_not_taken_for_json(served, api):
    headers = api.headers | {"Content-Type": "text/plain"}

    assert served.http.post("/v1/list", json={"scope": api.scope}, headers=headers).status_code == 415


def answer_to_unfinished(served, api, framing, sent):
    """The body never ends, so any answer was given on the part that had arrived."""
    head = f"POST /v1/remember HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n"
    head += "".join(f"{name}: {value}\r\n" for name, value in api.headers.items())
    with socket.create_connection(served.address, timeout=30) as connection:
        connection.sendall(head.encode() + b"\r\n" + sent)
        return int(connection.recv(100).split()[1])


@pytest.mark.parametrize(
    "opening",
    [
        lambda: b'"' + b"x" * body.MAX_BODY_BYTES,
        lambda: b"[" * (body.MAX_BODY_DEPTH + 1),
        lambda: b"[" + b"[]," * body.MAX_BODY_CONTAINERS,
    ],
    ids=["bytes", "depth", "containers"],
)
def test_a_limit_is_enforced_while_the_body_is_still_arriving(served, api, opening):
    chunk = b"%x\r\n%s\r\n" % (len(opening()), opening())

    assert answer_to_unfinished(served, api, "Transfer-Encoding: chunked", chunk) == 413


def test_a_body_announced_as_too_large_is_not_waited_for(served, api):
    assert answer_to_unfinished(served, api, f"Content-Length: {body.MAX_BODY_BYTES + 1}", b"") == 413


def test_a_body_that_stalls_is_given_up(served, api, monkeypatch):
    monkeypatch.setattr(body, "BODY_PATIENCE_S", 0.05)

    assert answer_to_unfinished(served, api, "Content-Length: 10", b"{") == 408


def test_the_deepest_metadata_and_a_text_of_brackets_are_accepted(api):
    metadata = {}
    for _ in range(MAX_JSON_DEPTH):
        metadata = {"a": metadata}
    item = {"text": '\\"' + "[" * 1_000, "kind": "task", "metadata": metadata}

    (stored,) = api("remember_many", memories=[item])["memories"]

    assert (stored["text"], stored["metadata"]) == (item["text"], metadata)


def depth(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


tricky = st.text('[]{}"\\é\n', max_size=6)


@given(
    st.recursive(tricky, lambda inner: st.lists(inner) | st.dictionaries(tricky, inner), max_leaves=8),
    st.integers(1, 9),
)
def test_nesting_is_measured_wherever_the_chunks_are_cut(value, size):
    encoded, nesting = json.dumps(value, ensure_ascii=False).encode(), body.Nesting()

    for start in range(0, len(encoded), size):
        nesting.feed(encoded[start : start + size])

    assert nesting.deepest == depth(value)


def test_it_answers_to_addresses_localhost_and_allowed_names_alone(shared):
    known = ["localhost:8420", "LOCALHOST", "127.0.0.1:1", "[::1]:8420", "memory.example:443"]
    unknown = ["other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", ""]

    with Served(shared, hosts=["Memory.Example"]) as server:
        statuses = {
            host: server.http.get("/", headers={"Host": host}).status_code for host in known + unknown
        }

    assert statuses == dict.fromkeys(known, 200) | dict.fromkeys(unknown, 421)


def test_a_page_of_another_site_is_refused_even_with_a_token(served, api):
    def status(**headers):
        return served.http.post("/v1/whoami", headers=api.headers | headers).status_code

    assert status(Origin=served.url) == status(**{"Sec-Fetch-Site": "same-origin"}) == 200
    assert status(Origin="http://127.0.0.1:1") == status(Origin="null") == 403
    assert status(**{"Sec-Fetch-Site": "same-site"}) == 403
    preflight = served.http.options("/v1/whoami", headers={"Origin": "http://other.example"})
    assert "access-control-allow-origin" not in preflight.headers


@pytest.mark.parametrize("path", ["/", "/console/app.js", "/openapi.json", "/missing"])
def test_every_response_forbids_caching_framing_and_foreign_scripts(served, path):
    headers = served.http.get(path).headers

    assert headers["cache-control"] == "no-store"
    assert "script-src 'self';" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]


def test_an_unexpected_exception_shows_none_of_its_message(api, client, monkeypatch):
    def fail(name):
        raise RuntimeError(name)

    monkeypatch.setattr(client, "scope", fail)
    response = api.send("list")

    assert (response.status_code, response.json()["code"]) == (500, "error")
    assert api.scope not in response.text


def test_without_postgres_it_is_alive_but_not_ready(shared, served, api):
    absent = make_conninfo(shared.options["postgres_url"], dbname="absent")

    with Served(shared, shared.new_client(postgres_url=absent)) as server:
        assert server.http.get("/healthz").status_code == served.http.get("/readyz").status_code == 200
        for response in (server.http.get("/readyz"), server.http.post("/v1/whoami", headers=api.headers)):
            assert (response.status_code, response.json()["code"]) == (503, "postgres-absent")


def test_waiting_requests_are_bounded_and_leave_room_for_the_rest(api):
    held = api.memory.retract(api.memory.remember("x", kind="task"), undo_window="1h")

    with ThreadPoolExecutor(access.MAX_WAITING + 1) as pool:
        waits = [
            pool.submit(api.send, "retraction", id=held.id, wait=60) for _ in range(access.MAX_WAITING + 1)
        ]
        assert next(as_completed(waits)).result().status_code == 429
        api("retraction/undo", id=held.id)

    assert sorted(each.result().status_code for each in waits) == [200] * access.MAX_WAITING + [429]
