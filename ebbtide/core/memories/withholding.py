"""What an agent is shown of a forgotten or expired memory: that it exists and why it left, and none of its content.

`get` refuses such a memory. Every other verb that an agent may call passes its answer through here.
"""

from dataclasses import replace
from datetime import datetime

from ebbtide.domain.records import Explanation, Memory, Node, Proposal


def is_live(memory: Memory, now: datetime) -> bool:
    return memory.deleted_at is None and (memory.expires_at is None or memory.expires_at > now)


def shows_only_the_live(proposal: Proposal, now: datetime) -> bool:
    return all(is_live(each, now) for each in (proposal.memory, proposal.other) if each)


def explanation(whole: Explanation) -> Explanation:
    return whole if whole.existence == "live" else replace(whole, memory=None)


def node(whole: Node) -> Node:
    return whole if whole.existence == "live" else replace(whole, text=None)


def emptied(memory: Memory) -> Memory:
    return replace(
        memory,
        text="",
        metadata={},
        key=None,
        session=None,
        environment=None,
        role=None,
        speaker=None,
        subject=None,
        attribute=None,
    )
