"""A tag as a fact that stands alone, and as the change detector reads it."""

import re
from typing import NamedTuple

from ebbtide.domain.attributes import ATTRIBUTES
from ebbtide.domain.tags import Tag

_WORDS_AROUND = 10
_OWN = re.compile(r"(?:my|our)\s+", re.I)
_PRONOUN = re.compile(r"s?he|his|her|him|they|their|them", re.I)
_ARTICLE = re.compile(r"^(?:my|our|your|the|an?)\s+", re.I)


class Statement(NamedTuple):
    text: str
    subject: str
    attribute: str


def state(tag: Tag, speaker: str) -> Statement:
    """Such as "User's sister's home: Cork", or "Mira's former software (invoices): Tanby"."""
    if own := _OWN.match(tag.who):
        subject = f"{speaker}'s {tag.who[own.end() :]}"
    else:
        subject = "someone else" if _PRONOUN.fullmatch(tag.who) else tag.who or speaker
    which = "" if _PRONOUN.fullmatch(tag.which) else _ARTICLE.sub("", tag.which)
    label = ("former " if tag.mood == "ended" else "") + ATTRIBUTES[tag.attribute].label
    about = f"{label} ({which})" if which else label
    text = f"{subject[:1].upper()}{subject[1:]}'s {about}: {tag.value}"
    return Statement(text, subject, f"{tag.attribute}: {which.lower()}" if which else tag.attribute)


def in_context(text: str, value: str, said: str) -> str:
    """A fact with the words around its value, which tell a move from a visit and one count from another."""
    return f"{text}. {around(value, said)}" if value in said else text


def around(value: str, said: str) -> str:
    before, _, after = said.partition(value)
    opening = before.rsplit(None, _WORDS_AROUND)
    closing = after.split(None, _WORDS_AROUND)
    start = len(opening[0]) if len(opening) > _WORDS_AROUND else 0
    end = len(said) - (len(closing[-1]) if len(closing) > _WORDS_AROUND else 0)
    return quoted(said[start:end])


def quoted(said: str) -> str:
    return '"' + " ".join(said.split()) + '"'
