import io
import json
import zipfile
from datetime import UTC, datetime

import pytest

from ebbtide import InvalidInput
from ebbtide.domain.checks import MAX_TEXT_CHARS
from ebbtide.transfer import json_rows
from tests.transfer.reader import SAMPLES, read


def turns(data, **options):
    drafts = read(data, **options)
    assert {each.kind for each in drafts} == {"episodic"}
    return [(each.role, each.said_by, each.text) for each in drafts]


def sample(name):
    return json.loads((SAMPLES / name).read_bytes())


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        SAMPLES / "chat.json",
        SAMPLES / "responses.json",
        *(
            [
                {who: role, what: text}
                for role, text in zip(roles, ("Be brief", "I moved to Zürich", "Welcome!"), strict=True)
            ]
            for who, what, roles in (
                ("role", "text", ("system", "user", "assistant")),
                ("type", "content", ("system", "human", "ai")),
                ("sender", "message", ("System", "User", "Bot")),
            )
        ),
        [
            {"type": "human", "data": {"content": "I moved to Zürich", "name": None}},
            {"type": "tool", "data": {"content": "12 degrees", "name": "weather"}},
            {"type": "remove", "id": "1"},
            {"type": "ai", "data": {"content": "Welcome!"}},
        ],
        "role,content\nsystem,Be brief\nuser,I moved to Zürich\nassistant,\nassistant,Welcome!\n",
    ],
)
def test_every_shape_of_a_chat_gives_the_same_turns_in_one_session(data):
    assert turns(data) == [("user", "user", "I moved to Zürich"), ("assistant", "assistant", "Welcome!")]
    assert len({each.session for each in read(data)} - {None}) == 1


@pytest.mark.parametrize("field", ["sender", "speaker", "role", "name", "author", "from"])
def test_named_people_are_users_with_their_own_names(field):
    messages = [{field: name, "content": "Hi"} for name in ("Mira", "Claude")]
    assert turns({"messages": messages}) == [("user", "Mira", "Hi"), ("user", "Claude", "Hi")]
    assert turns({"messages": messages}, assistants=("claude",))[1] == ("assistant", "Claude", "Hi")


@pytest.mark.parametrize(
    "row",
    [
        {"text": "Likes tea", "role": "admin"},
        {"content": "Likes tea", "type": "preference"},
        {"text": "Likes tea", "author": "Mira"},
        {"text": "Likes tea", "kind": "semantic", "speaker": "Mira", "role": "user"},
    ],
)
def test_notes_with_such_fields_are_not_a_transcript(row):
    assert [(each.kind, each.session) for each in read([row])] == [("semantic", None)]


def test_a_message_with_no_speaker_or_no_known_words_is_refused_until_they_are_named():
    messages = {"messages": [{"who": "Mira", "text": "Hi"}]}
    with pytest.raises(InvalidInput, match=r"Line 1: it does not say who spoke.*--speaker-field"):
        read(messages)
    assert turns(messages, speaker_field="who") == [("user", "Mira", "Hi")]
    assert read(messages, format="rows")[0].kind == "semantic"

    with pytest.raises(InvalidInput, match="--text-field"):
        read([{"role": "user", "words": "Hi"}])
    assert turns([{"role": "user", "words": "Hi"}], text_field="words") == [("user", "user", "Hi")]


def test_two_unnamed_users_never_become_one():
    talks = [
        {"user_id": name, "messages": [{"role": role, "content": name} for role in ("user", "assistant")]}
        for name in ("ann", "bo")
    ]
    with pytest.raises(InvalidInput, match=r"another user.*--user-id"):
        read(talks)
    assert [each.text for each in read(talks, user_id="bo")] == ["bo", "bo"]
    assert [each.said_by for each in read(talks, speaker_field="user_id")] == [
        "ann",
        "assistant",
        "bo",
        "assistant",
    ]


def test_each_conversation_is_a_session_whether_or_not_it_has_an_id():
    talk = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    assert [each.session for each in read([{"messages": talk, "id": id} for id in (1, 2)])] == list("1122")
    for data in ([{"messages": talk}] * 2, f"{json.dumps(talk)}\n" * 2):
        a, b, c, d = (each.session for each in read(data))
        assert a == b != c == d
        assert len({each.idempotency_key for each in read(data) + read(data)}) == 4


def test_a_time_is_found_under_its_usual_names_or_the_one_given_and_is_never_guessed():
    for name, options in (("createdAt", {}), ("sent_at", {}), ("ts", {}), ("when", {"time_field": "when"})):
        (draft,) = read([{"sender": "Mira", "text": "Hi", name: "2026-03-14T09:30Z"}], **options)
        assert draft.at == datetime(2026, 3, 14, 9, 30, tzinfo=UTC)
    with pytest.raises(InvalidInput, match="Line 1: its time cannot be read"):
        read([{"sender": "Mira", "text": "Hi", "time": "09:30"}])


def test_chatgpt_gives_what_the_current_branch_shows():
    assert [
        (each.session, each.role, each.text, f"{each.at:%d %H:%M}") for each in read(sample("chatgpt.json"))
    ] == [
        ("c-1", "user", "I moved to Zürich", "14 09:31"),
        ("c-1", "assistant", "Welcome to Zürich!", "14 09:31"),
        ("c-2", "user", "I keep bees", "13 09:30"),
    ]


def test_claude_gives_the_marked_branch_or_else_the_latest():
    talks = sample("claude.json")
    assert [(each.session, each.role, each.text, each.at.minute) for each in read(talks)] == [
        ("c-1", "user", "I moved to Zürich", 32),
        ("c-1", "assistant", "Welcome!", 33),
        ("c-2", "user", "I keep bees", 40),
        ("c-2", "assistant", "How many hives?", 41),
    ]
    marked = talks[0] | {"current_leaf_message_uuid": "a1"}
    assert [each.text for each in read([marked])] == ["I moved to Bern", "Bern is lovely."]


def test_the_accounts_of_an_organisation_never_share_a_scope():
    talks = sample("claude.json")
    talks[1]["account"]["uuid"] = "bo"
    with pytest.raises(InvalidInput, match=r"conversation 2: .*another user"):
        read(talks)
    assert {each.session for each in read(talks, user_id="bo")} == {"c-2"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"current_node": None}, "several branches"),
        ({"mapping": {"a2": {"parent": "b"}, "b": {"parent": "a2"}}}, "each other's parents"),
        ({"mapping": {"a2": {"message": {}}}}, "`mapping`"),
    ],
)
def test_a_conversation_that_cannot_be_placed_is_named(change, cause):
    first, second = sample("chatgpt.json")
    with pytest.raises(InvalidInput, match=f"conversation 2: .*{cause}"):
        read([second, first | change])


def test_a_pasted_log_does_not_stop_an_export():
    words = "\0" + "x" * MAX_TEXT_CHARS
    drafts = read([{"uuid": "c", "chat_messages": [{"sender": "human", "text": words}]}])
    assert [each.text for each in drafts] == ["\ufffd" + "x" * (MAX_TEXT_CHARS - 1), "x"]


@pytest.mark.parametrize("name", ["chatgpt.json", "claude.json"])
def test_a_conversation_larger_than_the_window_is_read_up_to_a_limit(name, monkeypatch):
    whole = read(sample(name))
    monkeypatch.setattr(json_rows, "MAX_ROW_CHARS", 400)
    assert read(sample(name)) == whole
    monkeypatch.setattr(json_rows, "MAX_CONVERSATION_CHARS", 500)
    with pytest.raises(InvalidInput, match="a conversation has over 500 characters"):
        read(sample(name))


def test_a_zip_gives_the_conversations_of_all_its_numbered_files():
    talks = sample("chatgpt.json")
    data = zipped(
        **{"user.json": {}, "conversations-001.json": talks[1:], "conversations-000.json": talks[:1]}
    )
    assert read(data) == read(zipped(**{"export/conversations.json": talks})) == read(talks)
    with pytest.raises(InvalidInput, match="damaged"):
        read(data[:-40])
    with pytest.raises(InvalidInput, match=r"no conversations\.json"):
        read(zipped(**{"workbook.xml": {}}))
