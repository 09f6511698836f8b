"""A seeded year of things said to one agent, and what is true on each day of it. It knows no store."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from benchmarks.year import wording
from benchmarks.year.wording import Attribute, choices

DAYS = 365
KEYED_SHARE = 0.2
# The other changes are stated as bare facts, with no word to show that anything changed.
TOLD_AS_NEWS_SHARE = 0.6
REPEATS_A_DAY = 1
NOISE_A_DAY = 12
_INTRODUCTION_DAYS = 28
_LAST_VITAL_DAY = 90


@dataclass(eq=False)
class Fact:
    subject: str
    attribute: Attribute
    key: str | None
    first_day: int
    true: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Said:
    """`arguments` go to `remember`. `role` is first, change, addition, repeat, vital or noise."""

    role: str
    arguments: dict[str, Any]
    fact: Fact | None = None
    value: str | None = None

    @property
    def stale(self) -> bool:
        return self.fact is not None and self.value not in self.fact.true


@dataclass(frozen=True)
class Question:
    text: str
    facts: list[Fact]


class World:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        cast = [
            (["me"], wording.OF_THE_USER),
            (wording.PEOPLE, wording.OF_A_PERSON + wording.GROWING_FOR_A_PERSON),
            (wording.PROJECTS, wording.OF_A_PROJECT + wording.GROWING_FOR_A_PROJECT),
        ]
        self.facts = [
            Fact(subject, attribute, None, self._random.randrange(_INTRODUCTION_DAYS))
            for subjects, attributes in cast
            for subject in subjects
            for attribute in attributes
        ]
        changing = [fact for fact in self.facts if fact.attribute.news]
        for number, fact in enumerate(self._random.sample(changing, round(KEYED_SHARE * len(changing)))):
            fact.key = f"fact-{number}"
        self._vital_days = [self._random.randrange(_LAST_VITAL_DAY) for _ in wording.VITAL]

    def live(self, day: int) -> list[Said]:
        """Move on to this day, and give what is said on it."""
        said = [*self._news(day), *self._noise()]
        if known := [fact for fact in self.facts if fact.true]:
            for fact in self._random.choices(known, k=REPEATS_A_DAY):
                said.append(self._tell("repeat", fact, self._random.choice(fact.true), fact.attribute.plain))
        for (_, text, arguments), its_day in zip(wording.VITAL, self._vital_days, strict=True):
            if its_day == day:
                said.append(Said("vital", {"text": text, **arguments}))
        self._random.shuffle(said)
        return said

    def questions(self) -> list[Question]:
        """One about each fact, and a broad one about each person and project."""
        known = [fact for fact in self.facts if fact.true]
        narrow = [Question(fact.attribute.question.format(s=fact.subject), [fact]) for fact in known]
        return narrow + [
            Question(f"What do I know about {subject}?", [fact for fact in known if fact.subject == subject])
            for subject in wording.PEOPLE + wording.PROJECTS
        ]

    def _news(self, day: int) -> Iterator[Said]:
        for fact in self.facts:
            attribute = fact.attribute
            others = [value for value in choices(attribute.values) if value not in fact.true]
            due = day > fact.first_day and self._random.random() < attribute.changes_a_year / DAYS
            if not (others and (due or day == fact.first_day)):
                continue
            value = self._random.choice(others)
            role = "first" if not due else "change" if attribute.news else "addition"
            fact.true = [value] if attribute.news else [*fact.true, value]
            as_news = role == "change" and self._random.random() < TOLD_AS_NEWS_SHARE
            yield self._tell(role, fact, value, attribute.news if as_news else attribute.plain)

    def _tell(self, role: str, fact: Fact, value: str, forms: str) -> Said:
        text = self._random.choice(choices(forms)).format(s=fact.subject, v=value)
        return Said(role, {"text": text, "key": fact.key}, fact, value)

    def _noise(self) -> Iterator[Said]:
        for form in self._random.choices(wording.NOISE, k=NOISE_A_DAY):
            fillers = {name: self._random.choice(values) for name, values in wording.FILLERS.items()}
            yield Said("noise", {"text": form.format(**fillers), "kind": "episodic"})
