"""Memories that share a rare word with a retraction's targets: a key, an address, a number or a name.

The keyword index says which words are rare in the scope. In a small scope all are, so a word must also look like an
identifier, or like a name in one of the two texts.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from uuid import UUID

import regex

from ebbtide.core.index import keywords
from ebbtide.core.scopes import View
from ebbtide.domain import english, terms
from ebbtide.domain.shelves import CLOSED, DELETED, OPEN

MAX_WORDS = 5_000
_MAX_CANDIDATES = 2_000
_PAGE = 100


class Shape(IntEnum):
    WORD = 0
    NAME = 1
    IDENTIFIER = 2


# A word is rare if at most this many memories have it, besides the targets.
_MOST_HOLDERS = {Shape.WORD: 10, Shape.NAME: 25, Shape.IDENTIFIER: 200}

_IDENTIFIER = regex.compile(
    r"(?=.*\d)(?=.*\p{L}).{5,}|(?=.*[@_]).{6,}|(?:\d[-.]?){5,}|\w{2,}(?:\.\w{2,})+|[a-z]{20,}"
)
_DATE = regex.compile(r"\d{4}-\d\d-\d\d|\d\d?[-.]\d\d?[-.]\d{2,4}|\d\d?:\d\d[ap]m")
_CAPITALIZED = r"\p{Lu}[\p{L}\p{M}]{2,}"
# Any word that opens a sentence has a capital, so there a name shows by what follows it.
_NAME = regex.compile(
    rf"(?<=[\p{{L}}\d,] [\"“'(]?){_CAPITALIZED}"
    rf"|\b{_CAPITALIZED}(?=['’]s\b| (?:and I|has|is|said|was)\b| \p{{Lu}}\p{{Ll}})"
)
_LABEL = regex.compile(r"^[^\s:]{1,24}(?: [^\s:]{1,24})?: ")
_NO_NAMES = english.FUNCTION_WORDS | english.PLEASANTRIES | english.TIME_WORDS | {"user", "assistant"}

_TEXTS = """SELECT m.id, (SELECT text FROM content WHERE scope_id = %(scope)s AND seq = m.seq)
            FROM memory m WHERE m.id = ANY(%(ids)s::uuid[]) AND m.kind <> 'cache'"""


def shapes(text: str) -> dict[str, Shape]:
    """Its index terms. A leading "Name:" says who spoke, and is no mention of them."""
    text = _LABEL.sub("", text)
    names = {terms.fold(each) for each in _NAME.findall(text)} - _NO_NAMES
    words = list(set(terms.words(text)) - english.FUNCTION_WORDS)
    found: dict[str, Shape] = {}
    for word, term in zip(words, terms.stems(words), strict=True):
        is_identifier = len(word) > 4 and _IDENTIFIER.fullmatch(word) and not _DATE.fullmatch(word)
        shape = Shape.IDENTIFIER if is_identifier else Shape.NAME if word in names else Shape.WORD
        if shape or word.isalpha():
            found[term] = max(shape, found.get(term, shape))
    return found


def sharing(view: View, targets: Sequence[str], reached: Collection[str]) -> tuple[list[UUID], int]:
    """The memories, those with an identifier in common first, and how many of the targets were covered."""
    wanted, uses, covered = _words_of(view, targets)
    holders = _holders(view, wanted, uses)
    shared: dict[int, set[str]] = defaultdict(set)
    for term in sorted(holders, key=lambda term: (-wanted[term], len(holders[term]), term)):
        for seq in holders[term]:
            shared[seq].add(term)
    found: dict[UUID, Shape] = {}
    for seq, memory_id, text in _readable(view, list(shared), reached):
        own = shapes(text)
        best = max((max(wanted[term], own[term]) for term in shared[seq] if term in own), default=Shape.WORD)
        if best:
            found[memory_id] = best
    return sorted(found, key=lambda each: -found[each]), covered


def _words_of(view: View, targets: Sequence[str]) -> tuple[dict[str, Shape], Counter[str], int]:
    wanted: dict[str, Shape] = {}
    uses: Counter[str] = Counter()
    for start in range(0, len(targets), _PAGE):
        page = list(targets[start : start + _PAGE])
        texts = {str(row.id): row.text for row in view.rows(_TEXTS, ids=page)}
        for place, target in enumerate(page):
            if len(wanted) >= MAX_WORDS:
                return wanted, uses, start + place
            for term, shape in shapes(texts.get(target) or "").items():
                wanted[term] = max(shape, wanted.get(term, shape))
                uses[term] += 1
    return wanted, uses, len(targets)


def _holders(view: View, wanted: dict[str, Shape], uses: Counter[str]) -> dict[str, list[int]]:
    """The seqs of the memories that have each term, for the terms that are rare."""
    holding = " UNION ALL ".join(
        f"SELECT seq FROM keyword_{view.partition} WHERE shelf = {shelf} AND terms @> ARRAY[term]"
        for shelf in (*OPEN, CLOSED, DELETED)
    )
    most = [_MOST_HOLDERS[shape] + uses[term] for term, shape in wanted.items()]
    lists = view.column(
        f"""SELECT ARRAY({holding} LIMIT most + 1)
            FROM unnest(%(terms)s::bigint[], %(most)s::int[]) WITH ORDINALITY t (term, most, place) ORDER BY place""",
        terms=keywords.hashed(view.id, wanted),
        most=most,
    )
    return {term: seqs for term, seqs, limit in zip(wanted, lists, most, strict=True) if len(seqs) <= limit}


def _readable(view: View, seqs: list[int], reached: Collection[str]) -> Iterator[tuple[int, UUID, str]]:
    query = """SELECT m.seq, m.id, (SELECT text FROM content WHERE scope_id = %(scope)s AND seq = m.seq)
               FROM visible m WHERE m.scope_id = %(scope)s AND m.seq = ANY(%(seqs)s::bigint[]) ORDER BY m.seq"""
    read = 0
    for start in range(0, len(seqs), _PAGE):
        for seq, memory_id, text in view.rows(query, seqs=seqs[start : start + _PAGE]):
            if str(memory_id) not in reached:
                read += 1
                yield seq, memory_id, text
        if read >= _MAX_CANDIDATES:
            return
