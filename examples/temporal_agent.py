"""An agent whose own Temporal workflow uses Ebbtide from activities.

Run `ebbtide up`, then `python examples/temporal_agent.py HOST:PORT` with Temporal's address, and type.

Temporal keeps a workflow's id, every argument and result, and every exception's message, where no retraction
reaches. So text stays in Ebbtide, and the workflow passes ids. `model` is a stand-in that needs no API key.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client as Temporal
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from ebbtide import AsyncClient, Hit, Hits, NotFound, Refused

TASK_QUEUE = "example-agent"
Model = Callable[[str, Hits], Awaitable[tuple[str, list[Hit]]]]


@dataclass(frozen=True)
class Ref:
    """A memory, by opaque ids. A scope's name is often a person's, so it stays out too."""

    scope_id: str
    memory_id: str


@workflow.defn(name="example-answer")
class Answer:
    @workflow.run
    async def run(self, message: Ref) -> Ref:
        limits = {
            "start_to_close_timeout": timedelta(minutes=2),
            "retry_policy": RetryPolicy(maximum_attempts=5),
        }
        draft = await workflow.execute_activity_method(Steps.draft, message, **limits)
        # Tools, timers or an approval go here. The draft lasts 12 hours, or its `ttl`, and goes with its sources.
        return await workflow.execute_activity_method(Steps.send, draft, **limits)


@dataclass
class Steps:
    client: AsyncClient
    model: Model

    @activity.defn(name="example-draft")
    async def draft(self, ref: Ref) -> Ref:
        """Recall and call the model in one activity, so that neither the prompt nor the answer is a result."""
        with errors_without_text():
            memory, key = self.client.scope(id=ref.scope_id), f"draft:{ref.memory_id}"
            with suppress(NotFound):  # An activity may run twice. The model need not.
                return Ref(ref.scope_id, (await memory.get(key=key)).id)
            message = await memory.get(ref.memory_id)
            hits = await memory.recall(message.text, k=6, token_budget=600)
            # The message is stored already, so it finds itself.
            hits[:] = [
                hit for hit in hits if message.id not in (hit.id, *hit.sources) and hit.kind != "working"
            ]
            text, cited = await self.model(message.text, hits)
            draft = await memory.remember(text, kind="working", key=key, sources=[message, *cited])
            return Ref(ref.scope_id, draft.id)

    @activity.defn(name="example-send")
    async def send(self, ref: Ref) -> Ref:
        with errors_without_text():
            memory = self.client.scope(id=ref.scope_id)
            draft = await memory.get(ref.memory_id)
            reply = await memory.remember(
                draft.text,
                kind="episodic",
                role="assistant",
                sources=draft.sources,
                idempotency_key=f"reply:{draft.id}",
            )
            return Ref(ref.scope_id, reply.id)


@contextmanager
def errors_without_text() -> Iterator[None]:
    """A model's error often quotes the prompt. Temporal gets only its type, and no cause."""
    try:
        yield
    except Exception as error:
        gone = isinstance(error, NotFound | Refused)  # It was retracted, so trying again cannot help.
        raise ApplicationError("a step failed", type=type(error).__name__, non_retryable=gone) from None


def worker(temporal: Temporal, steps: Steps, task_queue: str = TASK_QUEUE) -> Worker:
    return Worker(temporal, task_queue=task_queue, workflows=[Answer], activities=[steps.draft, steps.send])


async def ask(
    temporal: Temporal, client: AsyncClient, scope: str, text: str, task_queue: str = TASK_QUEUE
) -> str:
    """What your web handler does: store the message before the workflow starts, and read the reply after it."""
    memory = client.scope(scope)
    (message,) = await memory.observe([{"role": "user", "content": text}])
    reply = await temporal.execute_workflow(
        Answer.run, Ref(memory.id, message.id), id=f"answer-{message.id}", task_queue=task_queue
    )
    return (await memory.get(reply.memory_id)).text


async def model(message: str, hits: Hits) -> tuple[str, list[Hit]]:
    """Give your model `hits.as_prompt()` and `message`. Return its reply, and the hits that it cited."""
    if not message.endswith("?"):
        return "Noted.", []
    told = [hit for hit in hits if hit.role == "user" and not hit.outdated and not hit.text.endswith("?")]
    return (f"You told me: {told[0].text}", told[:1]) if told else ("I don't know.", [])


async def main(address: str) -> None:
    temporal = await Temporal.connect(address)
    async with AsyncClient() as client, worker(temporal, Steps(client, model)):
        while line := await asyncio.to_thread(sys.stdin.readline):
            if line.strip():
                print(await ask(temporal, client, "example:temporal", line.strip()))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1]))
