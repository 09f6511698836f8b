"""The story. Every line of it goes through the public API, and prints what it reads back."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import ebbtide
from ebbtide.cli.demo.application import CAREER_FIT, career_fit
from ebbtide.cli.output import show, table, text
from ebbtide.cli.views import memories, nights, retractions
from ebbtide.cli.views.words import counted

CHAT = (
    (200, "user", "any good running routes? I live in Leeds, near the canal"),
    (200, "assistant", "The towpath out of Leeds is flat and quiet."),
    (30, "user", "my sister keeps telling me to move to Porto lol"),
    (2, "user", "boxes everywhere but we made it, first night in our Lisbon flat"),
)
QUESTION = "What kind of work would suit them?"
REMARKS = (
    "I hate stable work",
    "I freelanced as a designer for three years",
    "My sister runs a bakery in Porto",
    "I want to learn Portuguese this year",
)
OLD_SMALL_TALK = ("It rained all week", "The train was late again", "Lunch was fine")
_SCRATCH_LIFE = timedelta(seconds=1)


@dataclass(frozen=True)
class Cast:
    said: ebbtide.Memory
    freelanced: ebbtide.Memory
    savings: ebbtide.Memory


def tell(client: ebbtide.Client) -> None:
    _changed_fact(client.scope("user:7"))
    memory = client.scope("user:42")
    cast = _conversation(memory)
    _night(memory, cast)
    conclusion = _derivations(memory, cast)
    _retraction(memory, cast, conclusion)


def _conversation(memory: ebbtide.Scope) -> Cast:
    _chapter("2. Another user talks to a career coach")
    yesterday = (datetime.now(UTC) - timedelta(days=1)).replace(hour=12, minute=0)
    said, freelanced, *_ = memory.remember_many(
        {"text": words, "kind": "episodic", "session": "intake", "at": yesterday + timedelta(minutes=place)}
        for place, words in enumerate(REMARKS)
    )
    savings = memory.remember("Has a year of savings")
    memory.remember("Draft of the next question to ask", kind="working", ttl=_SCRATCH_LIFE)
    show(*map(memories.entry, memory.list(kind="episodic")), memories.entry(memory.get(savings)))
    for place, words in enumerate(OLD_SMALL_TALK):
        memory.remember(words, kind="episodic", importance=0.1, at=yesterday - timedelta(days=90 + place))
    return Cast(said, freelanced, savings)


def _changed_fact(memory: ebbtide.Scope) -> None:
    _chapter("1. A fact changes in a chat", "No keys and no LLM: `observe` takes the messages as they are.")
    now = datetime.now(UTC)
    turns = memory.observe(
        {"role": role, "content": words, "at": now - timedelta(days=days_ago)}
        for days_ago, role, words in CHAT
    )
    memory.settle()
    show(*(memories.entry(memory.get(each)) for each in turns))
    _aside("The facts in them")
    show(*map(memories.entry, facts := list(memory.list(kind="semantic"))))
    for closed in (each for each in facts if each.status == "closed"):
        _aside("why(the old fact)")
        show(memories.events(memory.why(closed)))
    _aside('recall("Where do I live?").as_prompt()')
    show(*map(text, memory.recall("Where do I live?", k=3).as_prompt().splitlines()))


def _night(memory: ebbtide.Scope, cast: Cast) -> None:
    _chapter("3. The night", "It summarizes, lets working memory expire, and demotes what is over the cap.")
    while any(memory.list(kind="working")):
        time.sleep(0.1)
    # A write that is still queued when the cap drops would demote the small talk, ahead of the night.
    memory.settle()
    # A cap that leaves room for all but the small talk, and for the summary.
    memory.set_policy(hot_cap=len(list(memory.list(status="active"))) + 1 - len(OLD_SMALL_TALK))
    show(nights.report(memory.maintain()))
    _aside("The summary")
    show(*(memories.entry(memory.get(node.id)) for node in memory.lineage(cast.said).descendants))
    _aside("Demoted, and still there on request")
    show(*map(memories.entry, memory.list(tier="warm")))
    _aside("Soft-deleted")
    show(*map(memories.forgotten, memory.forgotten()))
    memory.set_policy(hot_cap=None)


def _derivations(memory: ebbtide.Scope, cast: Cast) -> ebbtide.Memory:
    _chapter(
        "4. The application builds on one sentence",
        "A preference from it alone, a conclusion from it and other evidence, a cached recommendation, "
        "and a summary of the chat that gave it.",
    )
    preference = memory.remember("Values autonomy over security", kind="preference", sources=[cast.said])
    evidence = [cast.said, cast.freelanced, cast.savings]
    conclusion = memory.remember(career_fit(evidence) or "", sources=evidence, strategy=CAREER_FIT)
    advice = memory.cache.set("recommendation", "Turn down the bank's offer", sources=[preference])
    memory.remember("The coach advised turning down the bank's offer", kind="episodic", sources=[advice])
    memory.settle()
    show(memories.lineage(memory.lineage(cast.said)))
    _cached(memory)
    _recall(memory, QUESTION, k=3)
    return conclusion


def _retraction(memory: ebbtide.Scope, cast: Cast, conclusion: ebbtide.Memory) -> None:
    _chapter('5. "Forget that I said that"')
    before = {each.id: each for each in memory.list()}
    retraction = memory.retract(cast.said, ref="DEMO-1")
    show(f"Hidden as `retract` returns: {retractions.reach(retraction.plan)}.")
    receipt = retraction.wait()
    memory.settle()
    _aside("Erased")
    rows = table("kind", "now", "what this demo had read before")
    lineage = memory.lineage(cast.said)
    for node in (lineage.node, *lineage.descendants):
        was = before[node.id].text if node.id in before else "(the recommendation)"
        rows.add_row(text(node.kind), text(node.existence, "red"), text(memories.excerpt(was), "dim"))
    show(rows)
    _aside("Written again from the sources that remain")
    for old, new in receipt.regenerated.items():
        again = memory.get(new)
        change = f"  confidence {before[old].confidence:.2f} to {again.confidence:.2f}"
        show(memories.entry(again) + text(change, "cyan" if old == conclusion.id else "dim"))
    _cached(memory)
    _recall(memory, QUESTION, k=3)
    _bystanders(memory, [each for each in before.values() if each.id not in receipt.erased])
    _chapter("6. The receipt", "Signed, with ids, times and counts, and none of the words.")
    show(retractions.receipt(receipt), f"\nThe run in Temporal: {retraction.url}")


def _bystanders(memory: ebbtide.Scope, before: list[ebbtide.Memory]) -> None:
    now = [memory.get(each) for each in before]
    same = [new for old, new in zip(before, now, strict=True) if _substance(old) == _substance(new)]
    _aside(f"Untouched: {len(same)} of {counted(len(before), 'bystander')}")
    show(*(text(f"  {each.text}") for each in same))


def _substance(memory: ebbtide.Memory) -> tuple[object, ...]:
    return memory.text, memory.status, memory.confidence, memory.valid_from, memory.valid_to


def _cached(memory: ebbtide.Scope) -> None:
    _aside('cache.get("recommendation")')
    value = memory.cache.get("recommendation")
    show(text("None: a miss" if value is None else value))


def _recall(memory: ebbtide.Scope, query: str, k: int) -> None:
    _aside(f'recall("{query}")')
    show(*map(memories.hit, memory.recall(query, k=k)))


def _chapter(title: str, lead: str = "") -> None:
    show("", text(title, "bold cyan"), text("=" * len(title), "cyan"))
    if lead:
        show(text(lead, "dim"), "")


def _aside(words: str) -> None:
    show("", text(words, "bold"))
