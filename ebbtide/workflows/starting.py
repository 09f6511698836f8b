"""Starting workflows from outside. Their ids begin with the task queue, so installations can share a namespace."""

from datetime import timedelta

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy

from ebbtide.workflows.messages import Lane, Reindex, Saga

RPC_TIMEOUT = timedelta(seconds=5)


def retraction_workflow_id(queue: str, retraction_id: object) -> str:
    return f"{queue}-retract-{retraction_id}"


async def wake_writes(client: Client, queue: str, lane: Lane) -> None:
    await client.start_workflow(
        "write",
        lane,
        id=f"{queue}-write-lane-{lane.number}-of-{lane.of}",
        task_queue=queue,
        start_signal="wake",
        static_summary="Embed, index and examine new memories",
        rpc_timeout=RPC_TIMEOUT,
    )


async def start_retraction(client: Client, queue: str, saga: Saga, *, wake: bool) -> None:
    """Make sure that the saga runs. Wake it only when there is news, since each signal grows its history."""
    await client.start_workflow(
        "retract",
        saga,
        id=retraction_workflow_id(queue, saga.retraction_id),
        task_queue=queue,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        start_signal="wake" if wake else None,
        static_summary="Retract memories and all that was derived from them",
        rpc_timeout=RPC_TIMEOUT,
    )


async def start_reindex(client: Client, queue: str, job: Reindex) -> str:
    """Make sure that the space is being filled, and give the workflow's id."""
    handle = await client.start_workflow(
        "reindex",
        job,
        id=f"{queue}-reindex-{job.space_id}",
        task_queue=queue,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        static_summary="Fill a vector space, switch to it and drop the old one",
        rpc_timeout=RPC_TIMEOUT,
    )
    return handle.id
