"""What the model sees of memories and proposals."""

from datetime import UTC, datetime

from ebbtide import Memory, Proposal, Scope
from ebbtide.core.memories import withholding
from ebbtide.integrations.mcp.tools import Result


def brief(memory: Memory) -> Result:
    """Enough to act on, in few tokens: a flag appears when it is set."""
    flags = {
        "key": memory.key,
        "valid_to": memory.valid_to and memory.valid_to.isoformat(timespec="seconds"),
        "speaker": memory.speaker,
        "outdated": memory.outdated,
        "contested": memory.contested,
        "stale": memory.stale,
        "inferred": not memory.endorsed,
        "awaiting_approval": memory.awaiting_approval,
        "forgotten": memory.deleted_at is not None,
    }
    return {
        "id": memory.id,
        "text": memory.text,
        "kind": memory.kind,
        "status": memory.status,
        "valid_from": memory.valid_from.isoformat(timespec="seconds"),
        "confidence": memory.confidence,
    } | {name: value for name, value in flags.items() if value}


def live_proposals(scope: Scope) -> list[Proposal]:
    now = datetime.now(UTC)
    return [each for each in scope.proposals() if withholding.shows_only_the_live(each, now)]
