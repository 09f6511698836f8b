from datetime import timedelta

import pytest

import ebbtide
from ebbtide.core.retraction import rare_words, selecting
from ebbtide.domain.wording import same_particulars
from ebbtide.stores.postgres import Sql
from tests.support.installation import WAIT_S

KEY = "sk_test_4eC39HqLyj"
HOUR = timedelta(hours=1)


def note(memory, text, **options):
    return memory.remember(text, **{"kind": "task"} | options)


def ids(*things):
    return {each.id for each in things}


def planned(memory, **selector):
    return set(memory.retract(**selector, dry_run=True).plan.targets)


def test_a_string_is_found_wherever_content_is_kept_and_in_every_state(memory, monkeypatch):
    monkeypatch.setattr(selecting, "PAGE", 3)
    monkeypatch.setattr(selecting, "_PAGE_BYTES", 60)
    held = note(memory, f"held {KEY}")
    earlier = memory.retract(held, undo_window=HOUR)
    rules = [note(memory, f"Never do number {n}", kind="constraint", detect=False) for n in range(2)]
    memory.update(rules[0], text=f"Never say {KEY}")
    memory.forget(rules[1])
    memory.reject(memory.proposals()[-1], reason=f"it guards {KEY}")
    holders = [
        held,
        *rules,
        note(memory, f"export KEY={KEY.upper()}"),
        memory.forget(note(memory, f"forgotten {KEY}")),
        memory.close(note(memory, f"closed {KEY}")),
        note(memory, "in a key", key=f"stripe/{KEY}"),
        note(memory, "in metadata", metadata={"env": [{KEY: 1}]}),
        note(memory, "in a speaker", speaker=KEY),
        note(memory, "in a session", session=KEY),
        memory.cache.set("answer", {"lines": [f"a\n{KEY}"]}),
    ]
    derived, other = note(memory, "uses Stripe", sources=holders[3]), note(memory, "sk_test_ is a prefix")

    retraction = memory.retract(containing=KEY)
    earlier.undo()

    assert (set(retraction.plan.targets), retraction.plan.descendants) == (ids(*holders), [derived.id])
    assert (ids(*memory.list()), memory.cache.get("answer")) == (ids(other), None)
    memory.approve(memory.proposals()[0])
    assert set(retraction.wait(WAIT_S).erased) == ids(*holders, derived)
    assert memory.retract(containing=KEY).wait(WAIT_S).targets == []


@pytest.mark.parametrize(
    ("stored", "asked", "found"),
    [
        ("Rene\u0301e Straße", "RENÉE STRASSE", True),
        ("\uff21\uff22\uff23\uff24", "abcd", True),
        ("İstanbul", "istanbul", True),
        ("我住在北京", "北京", True),
        ('say "hi"\\now', '"hi"\\n', True),
        (5551234, "5123", True),
        ("100 of them", "1%_m", False),
        (["ab", "cd"], 'b", "c', False),
    ],
)
def test_case_unicode_form_and_json_make_no_difference(memory, stored, asked, found):
    made = [
        note(memory, str(stored)),
        note(memory, "x", metadata={"a": stored}),
        memory.cache.set("a", stored),
    ]

    assert planned(memory, containing=asked) == (ids(*made) if found else set())


def test_what_is_written_or_edited_during_the_scan_is_not_missed(memory, monkeypatch):
    gains, loses = note(memory, "gains it"), note(memory, "loses it", metadata={"key": KEY})
    late, search = [], selecting.Scan.search

    def search_and_then_write(scan, view):
        search(scan, view)
        # These need the scope's lock, so they also show that the scan does not hold it.
        late.append(note(memory, f"late {KEY}"))
        memory.update(gains, metadata={"key": KEY})
        memory.update(loses, metadata={})

    monkeypatch.setattr(selecting.Scan, "search", search_and_then_write)

    assert set(memory.retract(containing=KEY).plan.targets) == ids(gains, *late)


def test_no_store_is_sent_the_string(shared, memory, monkeypatch):
    note(memory, "Nothing of the kind")
    sent, execute = [], Sql.execute

    def recording(self, query, /, **params):
        sent.append(repr((query, params)))
        return execute(self, query, **params)

    monkeypatch.setattr(Sql, "execute", recording)
    retraction = memory.retract(containing="zq-never-stored")
    retraction.wait(WAIT_S)
    shared.client.retract_everywhere(containing="zq-never-stored").wait(WAIT_S)

    assert any("FROM content_" in each for each in sent)
    assert "zq-never" not in "".join(sent) + shared.rt.ledger.path.read_text()


def test_a_filter_or_session_leaves_the_same_words_of_someone_else(memory):
    ann, bob, anns_other = (
        note(memory, "I love jazz", kind="semantic", detect=False, session=session, metadata={"by": by})
        for session, by in (("a", "ann"), ("b", "bob"), ("b", "ann"))
    )
    derived = note(memory, "Book a jazz club", sources=ann)
    memory.cache.set("unrelated", 1)

    assert planned(memory, where={"by": "ann"}) == ids(ann, anns_other)
    assert planned(memory, where={"by": {"$ne": "ann"}}) == ids(bob, derived)
    assert planned(memory, where={"by": "ann"}, session="b", containing="JAZZ") == ids(anns_other)
    assert set(memory.retract(session="a").wait(WAIT_S).erased) == ids(ann, derived)
    assert ids(*memory.list()) == ids(bob, anns_other)
    assert memory.recall("jazz")[0].id in ids(bob, anns_other)


def test_a_session_takes_what_came_from_its_pruned_turns(memory):
    memory.set_policy(recovery_window="0s")
    pruned, kept = (note(memory, text, kind="episodic", session="a") for text in ("Hello", "Goodbye"))
    derived = note(memory, "Is polite", sources=pruned)
    memory.forget(pruned)
    memory.maintain(allow_large_prune=True)
    assert memory.why(pruned).memory is None

    plan = memory.retract(session="a", dry_run=True).plan

    assert kept.id in plan.targets and derived.id in plan.descendants


def test_two_speakers_identical_sentences_are_never_one_group(shared, memory):
    said = [
        note(memory, text, kind="semantic", speaker=speaker, detect=False)
        for text, speaker in (("I love jazz", "Ann"), ("I love jazz", "Bob"), ("I really love jazz", "Ann"))
    ]
    memory.maintain()

    assert planned(memory, id_or_ids=said[0]) == ids(said[0], said[2])
    assert planned(memory, id_or_ids=said[1]) == ids(said[1])
    assert not same_particulars("ann: I love jazz", "bob: I love jazz")
    assert same_particulars("ann: I love jazz", "ann: I adore jazz")


@pytest.mark.parametrize(
    "arguments",
    [
        {"containing": " zq "},
        {"containing": "京"},
        {"where": {}},
        {"session": ""},
        {"key": "a", "session": "b"},
    ],
)
def test_a_selector_that_would_take_too_much_is_refused(memory, arguments):
    with pytest.raises(ebbtide.InvalidInput) as refusal:
        memory.retract(**arguments)
    assert "zq" not in str(refusal.value)


def test_a_scope_that_never_existed_is_reported(client, memory):
    with pytest.raises(ebbtide.NotFound, match="no such scope"):
        memory.retract(containing=KEY)
    assert not memory.retract_all(dry_run=True).scope_existed
    unknown = memory.retract_all()
    unknown.wait(WAIT_S)
    assert not client.retraction(unknown.id).scope_existed

    note(memory, "Now it does")
    assert memory.retract_all(dry_run=True).scope_existed and memory.retract_all().scope_existed


def test_look_alikes_share_a_key_an_address_or_a_name_with_any_target(memory, monkeypatch):
    def say(text):
        return note(memory, text, kind="episodic", detect=False)

    targets = [say(f"Watered plant number {n}") for n in range(10)]
    targets += [say(f"here's my key, {KEY}, keep it safe"), say("my lawyer zofia is at z.nowak@example.org")]
    echoes = [
        say(f"Done! The deploy script now reads STRIPE={KEY} at startup and retries twice on failure."),
        say("Good luck on Friday, and bring the tax papers when you meet Zofia downtown."),
        say("The newsletter bounced for z.nowak@example.org, along with three hundred other readers."),
    ]
    say("Keep the receipts in the safe behind the painting, next to grandmother's rings.")
    memory.settle(WAIT_S)

    with monkeypatch.context() as patch:
        patch.setattr(rare_words, "MAX_WORDS", 4)
        assert memory.retract(targets, dry_run=True).lookalike_coverage.by_words == 11
    retraction = memory.retract(targets)

    assert set(retraction.wait(WAIT_S).lookalikes) == ids(*retraction.lookalikes) == ids(*echoes)
    assert vars(retraction.lookalike_coverage) == {"by_words": 12, "by_meaning": 10}
