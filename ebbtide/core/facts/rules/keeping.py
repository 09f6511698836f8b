"""Which tags become facts, and which parts of a turn become passages."""

from ebbtide.domain import english, pieces, terms, wording
from ebbtide.domain.attributes import OTHER
from ebbtide.domain.records import Memory
from ebbtide.domain.tags import Tag

MAX_QUOTE_CHARS = 160
# The probability of the attribute, under which it counts as a guess.
SURE = 0.9
MIN_TELLING_WORDS = 2

_ASKING = frozenset(["how", "what", "why", "where", "which", "any", "can", "could", "should"])


def states_a_fact(turn: Memory, previous: Memory | None, tag: Tag) -> bool:
    is_word = not english.FUNCTION_WORDS.issuperset(terms.words(tag.value))
    return (
        tag.mood in ("holds", "ended")
        and (tag.sureness >= SURE or tag.attribute != OTHER or (is_word and tag.mood == "holds"))
        and max(map(len, (tag.value, tag.which, tag.who))) <= MAX_QUOTE_CHARS
        and not _is_a_general_question(turn.text, tag)
        and not (previous and _is_about_the_listener(turn, previous, tag.value))
    )


def passages(turn: Memory) -> list[str]:
    """A long turn in pieces that can be embedded whole, and a user's shorter one in its statements.

    People say several things in a breath. Apart, each is found better, and one can outlast another.
    """
    if len(turn.text) > pieces.LONG_CHARS:
        return pieces.split(turn.text, pieces.PASSAGE_CHARS)
    found = pieces.clauses(turn.text) if turn.role == "user" else []
    return list(dict.fromkeys(filter(_tells_something, found))) if len(found) > 1 else []


def _tells_something(clause: str) -> bool:
    words = terms.words(clause)
    asks = clause.endswith("?") or not _ASKING.isdisjoint(words[:1])
    telling = set(words) - english.FUNCTION_WORDS - english.PLEASANTRIES
    return len(telling) >= MIN_TELLING_WORDS and (not asks or "my" in words)


def _is_a_general_question(text: str, tag: Tag) -> bool:
    """Nothing in "Is Cork a nice place to live?" ties Cork to anyone."""
    is_all_question = (
        pieces.closing_question(text) == text.strip() and len(wording.clauses(text.rstrip("?"))) == 1
    )
    return is_all_question and not tag.who and english.FIRST_PERSON.isdisjoint(terms.words(text))


def _is_about_the_listener(turn: Memory, previous: Memory, value: str) -> bool:
    """Between two people, "Thanks, Nadia! Pickle sounds lovely" says nothing of the speaker."""
    if previous.role != "user" or previous.speaker == turn.speaker:
        return False
    said = {word for clause in wording.clauses(turn.text) if value in clause for word in terms.words(clause)}
    echoes = terms.fold(value) in terms.fold(f"{previous.speaker} {previous.text}")
    return said.isdisjoint(english.FIRST_PERSON) and (echoes or not said.isdisjoint(english.SECOND_PERSON))
