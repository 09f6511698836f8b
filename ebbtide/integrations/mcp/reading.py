"""The tools that read."""

from datetime import datetime
from typing import Annotated

from pydantic import Field
from pydantic_core import to_jsonable_python

from ebbtide.core.memories import withholding
from ebbtide.domain.records import Kind
from ebbtide.integrations.mcp.results import brief
from ebbtide.integrations.mcp.tools import Caller, Result, tool

_MAX_HITS = 50


@tool("reads")
def recall(
    caller: Caller,
    query: str,
    k: Annotated[int, Field(ge=1, le=_MAX_HITS)] = 5,
    kinds: list[Kind] | None = None,
    as_of: Annotated[datetime | None, Field(description="Recall what was true at this time.")] = None,
) -> Result:
    """Find what is known. Always obey `constraints`. A preference is a tendency and not a fact, and an
    outdated, contested or stale memory may be out of date."""
    hits = caller.scope.recall(query, k=k, kinds=kinds, as_of=as_of)
    return {
        "constraints": [brief(each) for each in hits.constraints],
        "hits": [brief(hit) | {"score": round(hit.score, 3)} for hit in hits],
    }


@tool("reads")
def read(caller: Caller, id: str, offset: Annotated[int, Field(ge=0)] = 0) -> Result:
    """Read on in a memory whose text was cut short. Give its `next_offset` as `offset`."""
    memory = caller.scope.get(id)
    return brief(memory) | {"text": memory.text[offset:], "offset": offset}


@tool("reads")
def why(caller: Caller, id: str) -> Result:
    """Show where a memory came from, and each change to it with the reason."""
    found = withholding.explanation(caller.scope.why(id))
    memory = found.memory and brief(found.memory)
    return {"existence": found.existence, "memory": memory, "events": to_jsonable_python(found.events)}


TOOLS = (recall, read, why)
