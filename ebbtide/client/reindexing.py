"""Starting the reindex workflow, and waiting for it."""

from datetime import timedelta
from typing import TYPE_CHECKING

from ebbtide.client.session import Session
from ebbtide.client.waiting import LONG_WORK, Steps, result_of
from ebbtide.core.failures import is_outage_code
from ebbtide.core.index import reindexing, spaces
from ebbtide.domain.checks import Duration, checked
from ebbtide.domain.records import ReindexReport
from ebbtide.errors import ConfigurationError, InvalidInput, Unavailable, WorkFailed
from ebbtide.workflows.messages import Done, Reindex

if TYPE_CHECKING:
    from temporalio.client import Client


def reindex(
    session: Session, model: str | None, url: str | None, abandon: bool, timeout: timedelta | float | None
) -> Steps[ReindexReport]:
    from ebbtide.workflows.starting import start_reindex

    if abandon and (model is not None or url is not None):
        raise InvalidInput("Either name an embedder or abandon the change, not both.")
    if timeout is not None:
        checked("timeout", Duration, timeout)
    rt, dispatcher = session.runtime(), session.dispatcher
    yield from result_of(dispatcher.find_worker())
    yield LONG_WORK  # A new embedder may have to be downloaded.
    space, new = (reindexing.abandon(rt), False) if abandon else reindexing.begin(rt, model, url)
    job = Reindex(space.id, new=new)
    workflow_id = yield from result_of(
        dispatcher.ask(lambda client: start_reindex(client, session.settings.task_queue, job))
    )
    done: Done = yield from session.wait_in_temporal(
        "The reindex",
        lambda: dispatcher.ask(lambda client: _result(client, workflow_id, patient=abandon)),
        timeout,
    )
    counts = done.counts
    if counts.get("refused"):
        raise ConfigurationError(
            f"A worker cannot use {space.model}, so the embedder stays as it was. "
            "Give the workers the same folder, network and EBBTIDE_EMBEDDER_API_KEY as this process."
        )
    with rt.db.connect() as sql:
        active = spaces.in_use(sql)[0]
    return ReindexReport(
        outcome="completed" if counts.get("active") else "abandoned",
        embedder=active.model,
        embedder_url=active.url,
        indexed=counts.get("indexed", 0),
        dropped=counts.get("dropped", 0),
        workflow_id=workflow_id,
    )


async def _result(client: "Client", workflow_id: str, *, patient: bool) -> Done | None:
    from temporalio.client import WorkflowFailureError

    from ebbtide.workflows.steps import error_code

    handle = client.get_workflow_handle(workflow_id, result_type=Done)
    description = await handle.describe()
    if description.close_time is None or description.status.name == "CONTINUED_AS_NEW":  # type: ignore[union-attr]
        for pending in description.raw_description.pending_activities:
            if is_outage_code(pending.last_failure.application_failure_info.type) and not patient:
                advice = "The reindex goes on when it is back; `ebbtide reindex --abandon` gives it up."
                raise Unavailable(
                    "A service that the reindex needs", f"{pending.last_failure.message} {advice}"
                )
        return None
    try:
        done: Done = await handle.result()
    except WorkflowFailureError as error:
        raise WorkFailed(
            f"The reindex stopped ({error_code(error.cause)}). `ebbtide reindex` resumes it."
        ) from None
    return done
