"""Which tags become facts."""

from ebbtide.domain import english, terms, wording
from ebbtide.domain.attributes import OTHER
from ebbtide.domain.records import Memory
from ebbtide.domain.tags import Tag

MAX_QUOTE_CHARS = 160
# The probability of the attribute, under which it counts as a guess.
SURE = 0.9


def states_a_fact(turn: Memory, previous: Memory | None, tag: Tag) -> bool:
    is_word = not english.FUNCTION_WORDS.issuperset(terms.words(tag.value))
    return (
        tag.mood in ("holds", "ended")
        and (tag.sureness >= SURE or tag.attribute != OTHER or (is_word and tag.mood == "holds"))
        and max(map(len, (tag.value, tag.which, tag.who))) <= MAX_QUOTE_CHARS
        and not (previous and _is_about_the_listener(turn, previous, tag.value))
    )


def _is_about_the_listener(turn: Memory, previous: Memory, value: str) -> bool:
    """Between two people, "Thanks, Nadia! Pickle sounds lovely" says nothing of the speaker."""
    if previous.role != "user" or previous.speaker == turn.speaker:
        return False
    said = {word for clause in wording.clauses(turn.text) if value in clause for word in terms.words(clause)}
    echoes = terms.fold(value) in terms.fold(f"{previous.speaker} {previous.text}")
    return said.isdisjoint(english.FIRST_PERSON) and (echoes or not said.isdisjoint(english.SECOND_PERSON))
