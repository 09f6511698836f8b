"""Memory for the OpenAI Agents SDK.

It wraps `Runner`, because `RunHooks.on_agent_end` fires before the guardrails have decided, and would store what
they go on to block.
"""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import aclosing
from copy import copy
from typing import Any, Generic, TypeVar
from uuid import uuid4

from agents import (
    Agent,
    RunConfig,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    StreamEvent,
    TResponseInputItem,
)
from agents.run import CallModelData, ModelInputData

from ebbtide.domain.checks import Name, checked
from ebbtide.domain.messages import text_of
from ebbtide.integrations.turns import AnyScope, Turn, blocking

__all__ = ["EbbtideRunner"]

Context = TypeVar("Context")
Input = str | list[TResponseInputItem] | RunState[Any]


class EbbtideRunner(Generic[Context]):
    """`Runner`, with memory in each model call's instructions, and each turn observed when its run ends.

    `scope` takes the run's context, and gives its scope or None. `recall` holds arguments for `Scope.recall`.
    With `required=False`, a run goes on through an outage of Ebbtide. The methods take `Runner`'s arguments,
    and a `turn_id` under which a run that is repeated is stored once.
    """

    def __init__(
        self,
        scope: Callable[[Context], AnyScope],
        *,
        recall: Mapping[str, Any] | None = None,
        required: bool = True,
    ) -> None:
        self._scope, self._recall, self._required = scope, recall, required

    async def run(
        self, starting_agent: Agent[Context], input: Input, *, turn_id: str | None = None, **options: Any
    ) -> RunResult:
        turn, options = self._begin(input, turn_id, options)
        result = await Runner.run(starting_agent, input, **options)
        await asyncio.to_thread(self._end, turn, result)
        return result

    def run_sync(
        self, starting_agent: Agent[Context], input: Input, *, turn_id: str | None = None, **options: Any
    ) -> RunResult:
        turn, options = self._begin(input, turn_id, options)
        result = Runner.run_sync(starting_agent, input, **options)
        self._end(turn, result)
        return result

    def run_streamed(
        self, starting_agent: Agent[Context], input: Input, *, turn_id: str | None = None, **options: Any
    ) -> RunResultStreaming:
        """The turn is stored by the time that `stream_events()` ends."""
        turn, options = self._begin(input, turn_id, options)
        result = Runner.run_streamed(starting_agent, input, **options)
        stream: Callable[[], Any] = result.stream_events

        async def stream_events() -> AsyncIterator[StreamEvent]:
            async with aclosing(stream()) as events:
                async for event in events:
                    yield event
            await asyncio.to_thread(self._end, turn, result)

        result.stream_events = stream_events  # type: ignore[method-assign]
        return result

    def _begin(
        self, input: Input, turn_id: str | None, options: dict[str, Any]
    ) -> tuple[Turn, dict[str, Any]]:
        # A dict stays one: the SDK closes the model provider only where it made the `RunConfig` itself.
        config: RunConfig | dict[str, Any] = copy(options.get("run_config") or {})
        settings = config if isinstance(config, dict) else vars(config)
        session = getattr(options.get("session"), "session_id", None) or options.get("conversation_id")
        turn = Turn(
            id=uuid4().hex if turn_id is None else checked("turn_id", Name, turn_id),
            session=session or settings.get("group_id"),
            said=_new_messages(input),
            options=self._recall,
            required=self._required,
        )
        own_filter = settings.get("call_model_input_filter")

        async def add_memory(call: CallModelData[Any]) -> ModelInputData:
            data = call.model_data
            if scope := blocking(self._scope(call.context)):  # type: ignore[arg-type]
                last = "".join(_texts(data.input, "user")[-1:])
                # The application's filter may trim the history, and then memory must stand in for it.
                history = [] if own_filter else _texts(data.input, "user", "assistant")
                if memory := await asyncio.to_thread(turn.recall, scope, last, history):
                    data.instructions = "\n\n".join(filter(None, [data.instructions, memory]))
            # The application's filter comes second, so that it can redact or measure all that is sent.
            filtered = own_filter(call) if own_filter else data
            return await filtered if inspect.isawaitable(filtered) else filtered

        settings["call_model_input_filter"] = add_memory
        return turn, options | {"run_config": config}

    def _end(self, turn: Turn, result: RunResult | RunResultStreaming) -> None:
        cancelled = result.final_output is None and not result.interruptions
        if not cancelled and (scope := blocking(self._scope(result.context_wrapper.context))):
            turn.store(scope, result.final_output)


def _new_messages(input: Input) -> list[str]:
    """What the user has said since the agent last did anything. A list may hold the whole conversation."""
    if isinstance(input, RunState):
        return []
    if isinstance(input, str):
        return [input]
    new = []
    for item in input:
        role = item.get("role") if isinstance(item, Mapping) else None
        if role == "user":
            new.append(item)
        elif role not in ("system", "developer"):
            new.clear()
    return _texts(new, "user")


def _texts(items: Iterable[Any], *roles: str) -> list[str]:
    messages = (each for each in items if isinstance(each, Mapping) and each.get("role") in roles)
    return [text_of(each.get("content")) for each in messages]
