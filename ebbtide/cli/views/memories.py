"""Memories, their reasons and their lineage."""

from collections import defaultdict
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text
from rich.tree import Tree

from ebbtide.cli.output import lines, table, text
from ebbtide.cli.views.words import counted, day, facts, pairs, stacked, when
from ebbtide.domain.records import Explanation, Forgotten, Lineage, Memory, Node, Proposal

if TYPE_CHECKING:
    from ebbtide.domain.hits import Hit

MAX_TREE_DEPTH = 12
MAX_TREE_NODES = 500
_EXCERPT_CHARS = 160


def flags(memory: Memory) -> list[str]:
    """Whatever sets it apart from an active, hot memory."""
    raised = {
        memory.status: memory.status != "active",
        memory.tier: memory.tier != "hot",
        "deleted": memory.deleted_at is not None,
        "outdated": memory.outdated,
        "contested": memory.contested,
        "stale": memory.stale,
        "pinned": memory.pinned,
        "awaiting approval": memory.awaiting_approval,
    }
    return [name for name, up in raised.items() if up]


def entry(memory: Memory, lead: str = "") -> Text:
    """Its text, and under it what is needed to act on it."""
    window = day(memory.valid_from) + (f" to {day(memory.valid_to)}" if memory.valid_to else "")
    about = text(f"{memory.id}  {memory.kind}  {window}", "dim")
    if memory.speaker:
        about += text(f"  said by {' '.join(memory.speaker.split())}", "dim")
    raised = [text(f"  {flag}", "yellow") for flag in flags(memory)]
    indent = "\n" + " " * (len(lead) or 2)
    return Text.assemble((lead, "cyan"), _marked(memory.text, indent), indent, about, *raised)


def _marked(words: str, indent: str) -> Text:
    """A further line has a bar before it, so that it cannot pass for another memory."""
    return Text.assemble(indent, ("| ", "dim")).join(map(text, words.split("\n")))


def brief(found: Explanation) -> Text:
    """The same for what may have no text to show."""
    if found.memory:
        return entry(found.memory)
    what = "a cache entry" if found.existence == "live" else found.existence
    return Text.assemble(f"({what})\n  ", text(f"{found.id}  {found.kind}", "dim"))


def hit(found: "Hit", with_scope: bool = False) -> Text:
    origin = f"  in {' '.join(found.scope.split())}" if with_scope and found.scope else ""
    shown = entry(found, f"{found.score:.2f}  ") + text(origin, "dim")
    return Text.assemble(shown, "\n      ", text(found.reason, "cyan")) if found.reason else shown


def explained_hit(found: "Hit", with_scope: bool = False) -> Text:
    return Text.assemble(hit(found, with_scope), "\n      ", text(pairs(found.parts), "dim"))


def card(memory: Memory) -> RenderableType:
    feedback = f"helped {memory.helped}, misled {memory.misled}" if memory.helped or memory.misled else None
    return facts(
        {
            "text": lines(memory.text, "bold"),
            "id": memory.id,
            "kind": memory.kind,
            "state": list(dict.fromkeys([memory.status, memory.tier, *flags(memory)])),
            "key": memory.key,
            "true from": memory.valid_from,
            "true until": memory.valid_to,
            "replaced by": memory.superseded_by,
            "outdated by": memory.outdated_by,
            "speaker": memory.speaker,
            "subject": memory.subject,
            "attribute": memory.attribute,
            "confidence": memory.confidence,
            "importance": memory.importance,
            "sources": stacked(memory.sources),
            "strategy": memory.strategy,
            "session": memory.session,
            "environment": memory.environment,
            "feedback": feedback,
            "endorsed": memory.endorsed if memory.kind == "preference" else None,
            "countered by": stacked(memory.counter_evidence),
            "next review": memory.review_at,
            "expires": memory.expires_at,
            "deleted": memory.deleted_at,
            "metadata": memory.metadata,
        }
    )


def events(explanation: Explanation) -> RenderableType:
    rows = table("when", "what", "why")
    for event in explanation.events:
        why = Text.assemble(text(event.reason), "  ", text(pairs(event.detail), "dim"))
        rows.add_row(text(when(event.at), "dim"), text(event.action, "cyan"), why)
    return rows


def why(explanation: Explanation) -> RenderableType:
    gone = {"id": explanation.id, "kind": explanation.kind, "state": text(explanation.existence, "red")}
    head = card(explanation.memory) if explanation.memory else facts(gone)
    recalls = text(f"Recalled {counted(explanation.recalls, 'time')}.", "dim")
    return Group(head, Text(), events(explanation), Text(), recalls)


def lineage(found: Lineage) -> RenderableType:
    nodes = {node.id: node for node in (*found.ancestors, found.node, *found.descendants)}
    children = defaultdict(list)
    for node in found.descendants:
        for source in node.sources:
            children[source].append(node.id)
    parts: list[RenderableType] = []
    if found.ancestors:
        parents = {node.id: node.sources for node in (*found.ancestors, found.node)}
        parts += [text("It came from", "bold"), _tree(found.node, nodes, parents), Text()]
    heading = "What came from it" if found.descendants else "Nothing came from it"
    return Group(*parts, text(heading, "bold"), _tree(found.node, nodes, children))


def _tree(root: Node, nodes: dict[str, Node], links: dict[str, list[str]]) -> Tree:
    """A node that is reached twice is opened once."""
    drawn = {root.id}

    def grow(tree: Tree, node_id: str, depth: int) -> Tree:
        for each in links.get(node_id, []):
            if depth >= MAX_TREE_DEPTH or len(drawn) >= MAX_TREE_NODES:
                tree.add(text("and more, which --json lists", "dim"))
                break
            if each not in nodes:
                tree.add(text(f"{each}  (not imported)", "dim"))
            elif each in drawn:
                tree.add(text(f"{each}  (above)", "dim"))
            else:
                drawn.add(each)
                grow(tree.add(_node(nodes[each])), each, depth + 1)
        return tree

    return grow(Tree(_node(root), guide_style="dim"), root.id, 0)


def _node(node: Node) -> Text:
    label = text(f"({node.existence})", "red") if node.text is None else text(excerpt(node.text))
    if node.other_scope:
        label = text(f"({node.existence}, in scope {node.other_scope})", "yellow")
    about = [node.id, node.kind]
    if node.text is not None and node.kind != "cache":
        about.append(f"confidence {node.confidence:.2f}")
    if len(node.sources) > 1:
        about.append(counted(len(node.sources), "source"))
    if node.existence == "deleted":
        about.append("deleted")
    return Text.assemble(label, "\n", text("  ".join(about), "dim"))


def excerpt(words: str) -> str:
    words = words.replace("\n", " | ")
    return words if len(words) <= _EXCERPT_CHARS else words[: _EXCERPT_CHARS - 3] + "..."


def forgotten(item: Forgotten) -> Text:
    label = text(f"({item.existence})", "red") if item.text is None else _marked(item.text, "\n  ")
    until = f"  restorable until {day(item.restorable_until)}" if item.restorable_until else ""
    about = text(f"{item.id}  {item.kind}  {day(item.at)}  ", "dim")
    return Text.assemble(label, "\n  ", about, text(item.reason, "yellow"), text(until, "dim"))


def proposal(item: Proposal) -> RenderableType:
    about = {
        "proposal": text(item.id, "bold"),
        "to": text(f"{item.action}  ({item.reason})", "cyan"),
        "memory": entry(item.memory) if item.memory else item.memory_id,
        "with": entry(item.other) if item.other else item.other_id,
        "detail": pairs(item.detail),
        "state": item.state + (f" by {item.decided_by}" if item.decided_by else ""),
        "note": item.note,
    }
    return Group(facts(about), Text())
