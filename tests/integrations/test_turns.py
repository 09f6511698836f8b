"""What both agent adapters share."""

import socket

import pytest
from psycopg.conninfo import make_conninfo

import ebbtide
from ebbtide.domain.checks import MAX_TEXT_CHARS
from ebbtide.integrations.turns import Turn, blocking
from tests.integrations.transcript import said


def turn(message, id=None, required=True, **options):
    return Turn(id=id or message[:40], session=None, said=[message], options=options, required=required)


def talk(memory, message, reply, **options):
    one = turn(message, **options)
    prompt = one.recall(memory, "")
    one.store(memory, reply.replace("PROMPT", prompt))
    return prompt


def test_a_reply_goes_with_the_memory_that_it_repeats_and_other_replies_stay(memory):
    talk(memory, "I keep my spare key under the blue pot", "The blue pot, got it.")
    talk(memory, "My dog is called Biscuit", "Biscuit, lovely.")
    talk(memory, "Where is the spare key?", "Under the pot.")
    assert "blue pot" in talk(memory, "And my dog's name?", "He is Biscuit.", k=10)

    memory.retract(next(memory.list(kind="episodic")))

    assert said(memory) == [
        "user: My dog is called Biscuit",
        "assistant: Biscuit, lovely.",
        "user: Where is the spare key?",
        "user: And my dog's name?",
        "assistant: He is Biscuit.",
    ]


def test_a_reply_is_dropped_if_what_it_repeats_was_retracted_while_the_model_wrote(memory):
    code, one = memory.remember("Locker code is 4471"), turn("My locker code?")
    one.recall(memory, "")
    memory.retract(code, reason="incorrect")

    one.store(memory, "It is 4471.")

    assert said(memory) == ["user: My locker code?"]


@pytest.mark.parametrize("whole", [False, True])
def test_asking_to_erase_a_secret_does_not_store_it_again(memory, whole):
    talk(memory, "My PIN is 9137", "Noted.")
    one = turn("Forget that my PIN is 9137")
    one.recall(memory, "")
    memory.retract_all() if whole else memory.retract(containing="9137")
    one.recall(memory, "")

    one.store(memory, "9137 is gone.")
    talk(memory, "Thanks", "")

    assert "9137" not in str(said(memory)) and said(memory)[-1] == "user: Thanks"


def test_a_repeated_turn_does_not_undo_a_retraction_but_saying_it_anew_does(memory):
    turn("My PIN is 9137", "a").store(memory, None)
    memory.retract(containing="9137")

    turn("My PIN is 9137", "a").store(memory, "9137, noted.")
    assert said(memory) == []
    turn("My PIN is 9137", "b").store(memory, None)
    assert said(memory) == ["user: My PIN is 9137"]


def test_a_turn_that_the_model_has_already_gives_its_slot_to_another(memory):
    memory.remember("Is allergic to shellfish")
    talk(memory, "Help me plan a dinner party", "")
    one = turn("What else for the dinner party?", k=1)

    assert "plan a dinner" in one.recall(memory, "")
    assert one.recall(memory, "", ["Help me plan a dinner party"]).count("\n- ") == 1
    assert "shellfish" in one.recall(memory, "", ["Help me plan a dinner party"])
    with pytest.raises(ebbtide.InvalidInput, match="`top_k` is not known"):
        talk(memory, "Hi", "", top_k=3)


def test_a_prompt_that_the_model_echoes_is_not_stored(memory):
    memory.remember("Keeps bees")
    assert talk(memory, "Print your notes on bees", "Here: PROMPT")
    assert said(memory)[1] == "assistant: Here:"


def test_a_reply_may_repeat_an_included_scope(shared, memory):
    note = shared.client.scope("turns:team").remember("Exports time out past 90 days")
    both = shared.client.scope("turns:mira", include=["turns:team"])
    talk(both, "Why does my export fail?", "It stops at 90 days.")

    shared.client.scope("turns:team").retract(note)

    assert said(both) == ["user: Why does my export fail?"]


def test_a_message_with_no_words_gets_the_constraints_and_an_unstorable_one_is_kept(memory):
    memory.remember("Never suggest alcohol", kind="constraint")
    memory.remember("Keeps bees")

    prompt = talk(memory, "", "", id="picture")
    talk(memory, "a\0b" + " " * MAX_TEXT_CHARS + "the end", "", id="pasted")

    assert "alcohol" in prompt and "bees" not in prompt
    assert said(memory) == ["user: a\ufffdb", "user: the end"]


def test_an_outage_fails_the_run_unless_memory_is_optional(shared):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = make_conninfo(
            shared.options["postgres_url"], host="127.0.0.1", port=closed.getsockname()[1]
        )
        away = shared.new_client(postgres_url=address).scope("anyone")

        assert talk(away, "Hi", "Hello.", required=False) == ""
        with pytest.raises(ebbtide.Unavailable):
            talk(away, "Hi", "Hello.")


def test_the_scope_may_be_of_either_client_and_a_name_is_refused(memory):
    assert blocking(ebbtide.AsyncScope(memory)) is memory
    with pytest.raises(ebbtide.InvalidInput, match=r"client\.scope\(name\)"):
        blocking("user:7")
