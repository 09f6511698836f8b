import io
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide import InvalidInput
from ebbtide.transfer import json_rows, values
from ebbtide.transfer.rows import Options
from tests.transfer.reader import read


@pytest.mark.parametrize(
    "data",
    [
        'text,importance\n"Tea, café",0.8\n',
        '\ufeffText , Importance\r\n"Tea, café", 80%\r\n',
        "sep=;\ntext;importance\nTea, café;0,8\n",
        "text\timportance\rTea, café\t0.8",
        'Memory,\nExported today,\n,\n,text,importance,\n,,,\n,"Tea, café",0.8,\n,text,importance,\n',
        '{"text": "Tea, café", "importance": 0.8}\r\n\r\n',
        '\ufeff[\n {\n  "Text": "Tea, café",\n  "importance": "0.8"\n }\n]',
        '{"count": 1, "memories": [{"content": "Tea, café", "importance": 0.8}]}',
    ],
)
def test_every_way_of_saving_a_row_gives_the_same_memory(data):
    (draft,) = read(data)
    assert (draft.text, draft.importance, draft.metadata) == ("Tea, café", 0.8, {})
    assert draft.idempotency_key == read("text\nTea, café")[0].idempotency_key


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_until_it_is_named(encoding):
    data = "text\ncafé\n".encode(encoding)
    with pytest.raises(InvalidInput, match=r"Line \d.*--encoding"):
        read(data)
    assert read(data, encoding=encoding)[0].text == "café"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{"text": "a"}\n\n{"text": "b",}\n', "Line 3: the row is not valid JSON"),
        ('{"text": "a"}\n{"text": "b"\n{"text": "c"}\n', "Line 2: the row is not valid JSON"),
        ('{"text": "a"}\n"b"\n', "Line 2: each row must be a JSON object"),
        ('{"results": [\n{"id": 1, "memory": "a"},\n{"id": 2}]}', "Line 3: it has no text"),
        ('{"results": [\n{"id": 1, "memory": "a"}', "Line 2: .* cut short"),
        ('{"text": "a", "metadata": ' + "[" * 100_000, "Line 1: the row is nested too deeply"),
        ('{"text": "a", "importance": NaN}', "Line 1: `importance`"),
        ('text,kind\n"two\nlines",task\nb,task,extra\n', "Line 4: it has 3 cells"),
        ('text,kind\na,task\n"b,task\nc,task\n', "Line 3: a quoted cell does not end"),
        ("text,kind\na,task\nExported today\n", "Line 3: it has no separator"),
        ("text,kind\n,task\n", "Line 2: it has no text"),
        ("text,Text\na,b\n", "Line 1: two columns"),
        ("name,age\nAnn,40\n", "--text-field"),
        (" \n", "empty"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_cause(data, message):
    with pytest.raises(InvalidInput, match=message):
        read(data)


def test_a_dump_larger_than_the_window_is_streamed_and_a_row_that_large_refused(monkeypatch):
    monkeypatch.setattr(json_rows, "MAX_ROW_CHARS", 100)
    rows = [{"id": number, "memory": f"Note {number}"} for number in range(200)]
    file = io.StringIO(json.dumps({"results": rows}, indent=0))
    found = json_rows.read(file, Options())

    assert next(found).fields == rows[0] and file.tell() <= 200
    assert [(row.line, row.fields) for row in found] == [(3 + 4 * n, rows[n]) for n in range(1, 200)]
    with pytest.raises(InvalidInput, match="Line 2: the row has over 100 characters"):
        read('{"text": "a"}\n' + json.dumps({"text": "b" * 500}))


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ("2026-03-04T09:00:00Z", {}),
        ("2026-03-04 10:00", {"timezone": ZoneInfo("Europe/Paris")}),
        ("04.03.2026 09:00", {"timezone": UTC, "date_order": "dmy"}),
        ("3/4/26 9:00 AM", {"timezone": UTC, "date_order": "mdy"}),
        ("2026/03/04 09:00 UTC", {"date_order": "dmy"}),
        ("Wed Mar 04 2026 11:00:00 GMT+0200", {}),
        (1772614800, {}),
        ("1772614800000", {}),
    ],
)
def test_a_time_is_read_however_it_is_spelled(written, options):
    assert values.instant(written, Options(**options)) == datetime(2026, 3, 4, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("04/03/2026", "--date-order"),
        ("2026-03-04 09:00", "--timezone"),
        ("2026-03-04 09:00 CST", "cannot be read"),
        ("March 4", "cannot be read"),
        ("46085", "Format that column"),
    ],
)
def test_a_time_that_could_mean_two_things_is_refused(written, advice):
    with pytest.raises(InvalidInput, match=advice):
        values.instant(written, Options())


_NAMES = st.sampled_from(
    [
        *("text", "at", "role", "content", "type", "messages", "sources", "metadata", "ttl", "id", "sender"),
        *("mapping", "chat_messages", "parent", "memory", "expiration_date", "entities", "relations", "data"),
    ]
)
_JSON = st.recursive(
    st.none()
    | st.integers()
    | st.floats()
    | st.text(max_size=12)
    | st.sampled_from(["entity", "human", "1/2/3 4:5+99"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_NAMES, inner, max_size=4),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.binary().map(b"text,at\n".__add__) | st.dictionaries(_NAMES, _JSON, max_size=4).map(json.dumps))
def test_any_file_gives_memories_or_a_message(data):
    try:
        assert all(draft.text.strip() for draft in read(data))
    except InvalidInput as error:
        assert str(error).startswith("Line ")
