"""Memory for Pydantic AI, as a capability."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import takewhile
from typing import Any, Self
from uuid import uuid4

from pydantic_ai import AgentRunResult, RunContext, UserError
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextContent,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import AgentDepsT

from ebbtide import Scope
from ebbtide.integrations.turns import AnyScope, Turn, blocking

__all__ = ["EbbtideMemory"]


@dataclass
class EbbtideMemory(AbstractCapability[AgentDepsT]):
    """Puts memory in each model request's instructions, and observes each turn when its run ends.

    `scope` takes the `RunContext`, and gives its scope or None. `recall` holds arguments for `Scope.recall`.
    With `required=False`, a run goes on through an outage of Ebbtide.
    """

    scope: Callable[[RunContext[AgentDepsT]], AnyScope]
    _: KW_ONLY
    recall: Mapping[str, Any] | None = None
    required: bool = True
    _run: tuple[Scope, Turn] | None = field(default=None, init=False, repr=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """`after_run` then sees the output that other capabilities have let through."""
        return CapabilityOrdering(position="outermost")

    async def for_run(self, ctx: RunContext[AgentDepsT]) -> Self:
        return copy(self)

    async def before_run(self, ctx: RunContext[AgentDepsT]) -> None:
        if ctx.in_durable_context:
            raise UserError(
                "EbbtideMemory cannot run in a durable workflow, whose history would keep what was recalled. "
                "Run the whole agent inside one activity or step."
            )
        if scope := blocking(self.scope(ctx)):
            turn = Turn(
                id=ctx.run_id or uuid4().hex,
                session=ctx.conversation_id,
                said=_unanswered(ctx.messages) if ctx.prompt is None else [_text(ctx.prompt)],
                options=self.recall,
                required=self.required,
            )
            self._run = scope, turn

    async def prepare_model_request(
        self, ctx: RunContext[AgentDepsT], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """What this hook adds is sent and not recorded. `get_instructions` would be copied into the history."""
        if self._run is None:
            return request_context
        scope, turn = self._run
        sent = request_context.messages
        history = [*_prompts(sent), *(each.text or "" for each in sent if isinstance(each, ModelResponse))]
        memory = await asyncio.to_thread(turn.recall, scope, "".join(_prompts(ctx.messages)[-1:]), history)
        if not memory:
            return request_context
        parameters = request_context.model_request_parameters
        parts = [*(parameters.instruction_parts or ()), InstructionPart(memory, dynamic=True)]
        return replace(request_context, model_request_parameters=replace(parameters, instruction_parts=parts))

    async def after_run(
        self, ctx: RunContext[AgentDepsT], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        # A run that only compacts the history has neither.
        if self._run and (ctx.prompt is not None or result.output is not None):
            scope, turn = self._run
            await asyncio.to_thread(turn.store, scope, result.output)
        return result


def _unanswered(history: Sequence[ModelMessage]) -> list[str]:
    """The UI adapters give no prompt, and put the new message at the end of the history."""
    requests = list(takewhile(lambda each: isinstance(each, ModelRequest), reversed(history)))
    return _prompts(reversed(requests))


def _prompts(messages: Iterable[ModelMessage]) -> list[str]:
    return [
        _text(part.content)
        for message in messages
        # Beside the tool results of a run, a user prompt is a tool's `ToolReturn.content`.
        if not (message.run_id and any(isinstance(part, ToolReturnPart) for part in message.parts))
        for part in message.parts
        if isinstance(part, UserPromptPart)
    ]


def _text(content: str | Sequence[UserContent]) -> str:
    parts = [content] if isinstance(content, str) else content
    texts = (part.content if isinstance(part, TextContent) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))
