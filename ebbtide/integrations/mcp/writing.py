"""The tools that store and change memories."""

import threading
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field

from ebbtide import Timeout
from ebbtide.core.memories import withholding
from ebbtide.domain.records import Kind, Outcome
from ebbtide.integrations.mcp.results import brief, live_proposals
from ebbtide.integrations.mcp.tools import Caller, Result, tool

_DETECTION_PATIENCE = timedelta(seconds=10)
# Of the server's 40 threads, so that a slow worker does not hold up every caller's recall.
_waiting = threading.BoundedSemaphore(16)


@tool("changes")
def observe(
    caller: Caller,
    messages: Annotated[
        list[dict[str, Any]],
        Field(description="Each has role (user or assistant) and content, and may have name, at and id."),
    ],
    session: Annotated[str | None, Field(description="A name for this conversation.")] = None,
) -> Result:
    """Store turns of the conversation, word for word. The facts in them are found for you, and so is what
    they replace. `checked` is false if that is still running."""
    turns = caller.scope.observe(messages, session=session)
    return {"ids": [each.id for each in turns], "checked": _settled(caller)}


@tool("changes")
def remember(
    caller: Caller,
    text: str,
    kind: Kind | None = None,
    key: Annotated[
        str | None, Field(description="A slot with one value at a time, such as employer.")
    ] = None,
    sources: Annotated[
        list[str] | None, Field(description="Ids of the memories this was concluded from.")
    ] = None,
    supersedes: Annotated[str | None, Field(description="Id of the memory that this replaces.")] = None,
    inferred: Annotated[
        bool, Field(description="True if you concluded it and the user did not say it.")
    ] = False,
    importance: Annotated[float | None, Field(description="0 to 1. Use 1 for 'remember this'.")] = None,
    confidence: Annotated[float | None, Field(description="0 to 1.")] = None,
    at: Annotated[datetime | None, Field(description="When it became true, with a time zone.")] = None,
) -> Result:
    """Store one statement. `closed` lists what it replaced. `contests` lists what it may contradict: ask the
    user which holds, and close the other. `checked` is false if that comparison is still running."""
    memory = caller.scope.remember(
        text,
        kind=kind,
        key=key,
        sources=sources,
        supersedes=supersedes,
        endorsed=False if inferred else None,
        importance=importance,
        confidence=confidence,
        at=at,
    )
    checked = _settled(caller)
    versions = caller.scope.history(memory)
    rivals = [
        each
        for proposal in live_proposals(caller.scope)
        if memory.id in (proposal.memory_id, proposal.other_id)
        for each in (proposal.memory, proposal.other)
        if each and each.id != memory.id
    ]
    return brief(next((each for each in versions if each.id == memory.id), memory)) | {
        "closed": [brief(each) for each in versions if each.superseded_by == memory.id],
        "contests": [brief(each) for each in rivals],
        "checked": checked,
    }


@tool("changes")
def feedback(caller: Caller, id: str, outcome: Outcome) -> Result:
    """Say that the user confirmed a memory, that it helped, or that it misled, which ranks it last."""
    return brief(caller.scope.feedback(id, outcome))


@tool("changes", idempotent=True)
def close(caller: Caller, id: str, at: datetime | None = None) -> Result:
    """Record that a memory is no longer true. It stays in the history. A constraint waits for approval."""
    return brief(caller.scope.close(id, at))


@tool("changes", idempotent=True)
def forget(caller: Caller, id: str) -> Result:
    """Stop recalling a memory. A person can restore it for a while. A constraint waits for approval."""
    readable = caller.scope.why(id).existence == "live"
    memory = caller.scope.forget(id)
    return brief(memory if readable else withholding.emptied(memory))


def _settled(caller: Caller) -> bool:
    may_wait = _waiting.acquire(blocking=False)
    try:
        caller.scope.settle(_DETECTION_PATIENCE if may_wait else 0)
    except Timeout:
        return False
    finally:
        if may_wait:
            _waiting.release()
    return True


TOOLS = (observe, remember, feedback, close, forget)
