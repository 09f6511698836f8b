"""What keyword search and salience need to know about a text, from the text alone."""

import math
import threading
import unicodedata
from dataclasses import dataclass

import regex
import Stemmer

from ebbtide.domain import english

# Scripts without spaces, or with particles joined to their words, are indexed by characters and pairs.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_TOKEN = regex.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:[-_./:@]{_LETTER}+)*(?:\+\+|#)?)", regex.V1)
_JOINER = regex.compile(r"[-_./:@+#]+")
_ACCENT = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"})
_CLITIC = regex.compile(r"\b(?:can|won|[a-z]{2,6}n)'t\b|(?<=\w)'(?:s|m|d|re|ve|ll)\b")
_SPEAKER = regex.compile(r"([\p{Lu}\p{Lo}][\w.'-]{0,23}(?: \p{Lu}[\w.'-]{0,23})?|user|assistant)(?:: |：)")
_SENTENCE = regex.compile(r"[^.!?\n。？！]+[.!?。？！]*")
_NAME = regex.compile(r"(?<=[\p{Ll}\d] [\"“']?)\p{Lu}\w|\d+")
_REMARK = regex.compile(r"\W*(?:that|it['’]s|sounds|wow)\b", regex.I)
_local = threading.local()

TELLS_WHEN = ":when"
BY_ASSISTANT = ":assistant"


@dataclass(frozen=True, slots=True)
class Analysis:
    terms: tuple[str, ...]
    """Distinct. Those that begin with a colon are no words, but marks that the index can look up."""
    length: int
    particulars: float
    speaker: str | None
    """Folded."""
    asks: bool

    @property
    def information(self) -> float:
        """From 0, for small talk, towards 1, for a text dense with particulars."""
        return 1 - math.exp(-self.particulars / 12)


def analyse(text: str, said_by: str | None = None, role: str | None = None) -> Analysis:
    """Where the caller names no speaker, a leading "Name:" does."""
    label = None if said_by else _SPEAKER.match(text)
    body = text[label.end() :] if label else text
    speaker = fold(label[1] if label else said_by or "") or None
    found = keywords(f"{said_by}: {text}" if said_by and said_by != role else text)
    marks = [spoken_by(name) for name in (speaker or "").split()[:1]]
    if role == "assistant":
        marks.append(BY_ASSISTANT)
    if not _TIME_TERMS.isdisjoint(found):
        marks.append(TELLS_WHEN)
    return Analysis(
        terms=(*dict.fromkeys(found), *marks),
        length=len(found),
        particulars=_particulars(body),
        speaker=speaker,
        asks="?" in body or "？" in body,
    )


def spoken_by(first_name: str) -> str:
    return f":by:{first_name}"


def keywords(text: str) -> list[str]:
    every = words(text)
    return stems([word for word in every if word not in english.FUNCTION_WORDS] or every)


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_UNACCENTED)


def words(text: str) -> list[str]:
    """Folded words. An identifier such as ORD-17 gives itself as well as its parts."""
    text = fold(text)
    found: list[str] = []
    for run, word in _TOKEN.findall(_CLITIC.sub("", text) if "'" in text else text):
        if run:
            found += [*run, *(run[at : at + 2] for at in range(len(run) - 1))]
        elif word.isalnum():
            found.append(word)
        else:
            found += dict.fromkeys([word, *filter(None, _JOINER.split(word))])
    return found


def stems(folded: list[str]) -> list[str]:
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english", 0)  # Not safe to share between threads.
    stem = _local.stemmer.stemWord
    return [stem(english.IRREGULAR.get(word, word)) if word.isalpha() else word for word in folded]


_PLEASANTRIES = frozenset(stems(list(english.PLEASANTRIES)))
_TIME_TERMS = frozenset(stems(list(english.TIME_WORDS)))


def _particulars(body: str) -> float:
    """Counts new words and names, and most of all in what people say that they themselves did, and when."""
    total = 0.0
    seen = set(_PLEASANTRIES)
    lifts: dict[str, float] = {}
    for sentence in _SENTENCE.findall(body):
        said = set(words(sentence))
        fresh = set(stems(list(said - english.FUNCTION_WORDS))) - seen
        seen |= fresh
        if sentence.endswith(("?", "？")):
            total += 0.1 * len(fresh)
        elif said & english.SECOND_PERSON and not said & {"my", "we", "our"}:
            total += 0.3 * len(fresh)
        elif not said & english.FIRST_PERSON and _REMARK.match(sentence):
            total += 0.4 * len(fresh)
        else:
            total += len(fresh) + 0.6 * len(_NAME.findall(sentence))
            if said & english.TIME_WORDS:
                lifts["dated"] = 3
            if said & english.FIRST_PERSON and len(fresh) > 1:
                lifts["personal"] = 2
                if any(word.endswith("ed") or word in english.IRREGULAR for word in said):
                    lifts["past"] = 1.5
    return total + sum(lifts.values())
