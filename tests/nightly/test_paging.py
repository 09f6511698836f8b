"""A page of scopes must end as if every step had run in every scope. Each scope here has a twin that checks it."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from uuid import UUID

import pytest

import ebbtide
from ebbtide.core import write_queue
from ebbtide.core.nightly import agenda, extracting, paging
from ebbtide.core.nightly.steps import CHORES, STEPS
from ebbtide.core.nightly.visit import Visit
from tests.nightly.support import REMARKS
from tests.stateful.bench import Bench

POLICIES = [
    {},
    {"hot_cap": 3, "warm_cap": 2, "noise_retention": "2d", "preference_review": "3d"},
    {"hot_cap": 1, "warm_cap": 0, "noise_retention": "0s", "tombstone_retention": "1d"},
    {"max_age": "3d", "recovery_window": "0s", "prune_guard_count": 2},
    {"recovery_window": "1d", "tombstone_retention": "2d", "working_ttl": "2d"},
]
FACTS = ["Likes green", "The user likes green", "Really likes green.", "Owns a kettle", "Owns a red kettle"]
DAYS_BETWEEN_NIGHTS = [0, 2, 0, 35, 200]

STATE = [
    "SELECT last_seq, summarized_upto, grouped_upto, due_at FROM scope WHERE id = %(id)s",
    """SELECT seq, kind, status, tier, stale, strategy, roots, valid_to, deleted_at, erased_at,
           (SELECT text FROM content WHERE scope_id = m.scope_id AND seq = m.seq),
           (SELECT min(seq) FROM memory WHERE group_id = m.group_id),
           (SELECT seq FROM memory WHERE id = m.superseded_by) AS successor,
           (SELECT count(*) FROM hold WHERE memory_id = m.id) AS holds,
           EXISTS (SELECT FROM wanted WHERE memory_id = m.id),
           EXISTS (SELECT FROM outbox WHERE memory_id = m.id) AS queued,
           ARRAY(SELECT (action, reason)::text FROM event WHERE memory_id = m.id ORDER BY id) AS events,
           ARRAY(SELECT (action, reason, state)::text FROM proposal WHERE memory_id = m.id ORDER BY 1)
       FROM memory m WHERE scope_id = %(id)s ORDER BY seq""",
]


class Life:
    """What happens in a scope by day. Two with one seed do the same."""

    def __init__(self, bench, name, seed):
        self.bench, self.memory, self.chance = bench, bench.client.scope(name), random.Random(seed)
        self.memory.set_policy(**POLICIES[seed % len(POLICIES)])
        self.id, self.known, self.keeps_all = UUID(self.memory.id), [], seed > 2
        self.memory.remember_many([{"text": "Plays chess"}, {"text": "Has a boat"}])
        self.fact()

    def day(self):
        for proposal in self.memory.proposals() if self.keeps_all else []:
            if proposal.reason == "noise":
                self.memory.feedback(proposal.memory_id, "helped")
        verbs = [self.fact, self.fact, self.talk, self.talk, self.task, self.note, self.cache]
        verbs += [self.forget, self.use, self.retract, self.change_policy]
        for verb in self.chance.choices(verbs, k=self.chance.randrange(5)):
            with suppress(ebbtide.NotFound, ebbtide.Refused, ebbtide.TooLate):
                verb()

    def state(self):
        return [[tuple(row) for row in self.bench.rows(query, id=self.id)] for query in STATE]

    def _say(self, text, **arguments):
        self.known.append(self.memory.remember(text, **arguments))
        return self.known[-1]

    def fact(self):
        kind = self.chance.choice(["semantic", "semantic", "preference"])
        for text in self.chance.sample(FACTS, self.chance.randint(1, 2)):
            self._say(text, kind=kind)

    def talk(self):
        session, zone = (
            self.chance.choice([None, "a", "b"]),
            timezone(timedelta(hours=self.chance.randint(-11, 12))),
        )
        for text in self.chance.sample(REMARKS, self.chance.randint(1, 3)):
            at = self.bench.clock() - timedelta(hours=self.chance.randrange(24))
            self._say(text, kind="episodic", session=session, at=at.astimezone(zone))

    def task(self):
        self.memory.close(self._say(self.chance.choice(["We chose SQS.", "Pick a queue"]), kind="task"))

    def note(self):
        self._say("Scratch", kind="working")

    def cache(self):
        self.memory.cache.set("route", "north", sources=[self.chance.choice(self.known)])

    def forget(self):
        self.memory.forget(self.chance.choice(self.known))

    def use(self):
        self.memory.feedback(self.chance.choice(self.known), "helped")

    def retract(self):
        ending = self.chance.choice(["erased", "undone", "undone", "held"])
        window = {} if ending == "erased" else {"undo_window": "1h"}
        retraction = self.memory.retract(self.chance.choice(self.known), **window)
        if ending == "undone":
            retraction.undo()
        if ending != "held":
            list(self.bench.saga(retraction))
        # Postgres's own clock dated it, which differs between the twins.
        self.bench.rows(
            "UPDATE retraction SET created_at = %(now)s, undo_until = least(undo_until, %(now)s) WHERE id = %(id)s",
            now=self.bench.clock(),
            id=UUID(retraction.id),
        )

    def change_policy(self):
        self.memory.set_policy(**self.chance.choice(POLICIES))


def plain_night(rt, scope_id, now):
    for run in STEPS.values():
        list(run(Visit(rt, scope_id, now)))
    agenda.schedule_next(rt, scope_id, now)


def paged_night(rt, ids, now):
    """As the workflows do it, in slices so short that a step often has to be taken up again."""
    put_off = set()
    for step in STEPS:
        start = paging.START
        while start:
            done = paging.run(rt, step, sorted(set(ids) - put_off), now, iter([None] * 12), start=start)
            start, put_off = done.resume_at, put_off | done.put_off
    assert agenda.schedule_page(rt, set(ids) - put_off, now) == len(ids) - len(put_off)
    for scope_id in put_off:
        plain_night(rt, scope_id, now)
    return put_off


@pytest.fixture
def bench(servers, tmp_path):
    made = Bench(servers, tmp_path)
    yield made
    made.close()


def test_a_page_ends_as_if_every_step_had_run_in_every_scope(bench, monkeypatch):
    visits = Counter()

    def counted(place, chore):
        def run(visit):
            visits[place] += 1
            return chore.run(visit)

        return replace(chore, run=run)

    watched = {name: [counted((name, n), each) for n, each in enumerate(CHORES[name])] for name in CHORES}
    monkeypatch.setattr(paging, "CHORES", watched)
    now = datetime(2031, 3, 1, 12, tzinfo=UTC)
    bench.clock = lambda: now
    twins = [[Life(bench, f"{side}-{seed}", seed) for side in ("plain", "paged")] for seed in range(10)]
    lives = [each for twin in twins for each in twin]
    rt, put_off = bench.client._session.runtime(), 0

    for days in DAYS_BETWEEN_NIGHTS:
        for each in lives:
            each.day()
        bench.rows("UPDATE outbox SET not_before = now()")
        while write_queue.drain(rt, [each.id for each in lives]).keys() - {"postponed"}:
            pass
        now += timedelta(days=days, hours=2)
        put_off += len(paged_night(rt, [paged.id for _, paged in twins], now))
        for plain, paged in twins:
            plain_night(rt, plain.id, now)
            assert paged.state() == plain.state()

    every = {
        (name, n) for name in CHORES for n, each in enumerate(CHORES[name]) if each is not extracting.CHORE
    }
    assert set(visits) == every, "These scopes leave a chore untried."
    chances = len(twins) * len(DAYS_BETWEEN_NIGHTS)
    assert max(visits.values()) < chances / 2
    assert 0 < put_off < chances / 5
