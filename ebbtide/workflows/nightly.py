"""The night: summarize, demote, soft-delete and prune, for every scope that has work.

Each step is a child workflow over a page of scopes, since a workflow for each scope would cost more
than most scopes' work. A scope that one step puts off leaves its page, and takes all the steps later.
A step that fails for a scope stops neither its other steps nor other scopes.
"""

from dataclasses import replace

from temporalio import workflow
from temporalio.exceptions import ApplicationError, CancelledError, ChildWorkflowError

from ebbtide.workflows import demote, prune, soft_delete, summarize
from ebbtide.workflows.night_messages import SCOPES_ONE_BY_ONE, Failed, Night, Tally
from ebbtide.workflows.rounds import make_rounds
from ebbtide.workflows.steps import error_code
from ebbtide.workflows.tallies import added
from ebbtide.workflows.visits import without

_STEPS = {
    "summarize": summarize.SUMMARY,
    "demote": demote.SUMMARY,
    "soft-delete": soft_delete.SUMMARY,
    "prune": prune.SUMMARY,
}


@workflow.defn(name="nightly")
class Nightly:
    @workflow.run
    async def run(self, night: Night | None = None) -> Tally:
        night = night or Night()
        self._steps = [name for name in _STEPS if not (night.skip_prune and name == "prune")]
        return await make_rounds(night, self._steps, self._visit)

    async def _visit(self, page: Night) -> Tally:
        tally = Tally()
        for name in self._steps:
            done = await self._child(name, page)
            if 0 < done.failed < len(page.scope_ids) <= SCOPES_ONE_BY_ONE:
                # Once more, alone: a failed scope then has a run that a search for its id finds.
                failures, done = done.failures, Tally(counts=done.counts)
                for each in failures:
                    done = added(done, await self._child(name, replace(page, scope_ids=[each.scope_id])))
            tally = added(tally, done)
            page = replace(page, scope_ids=without(page.scope_ids, done.put_off))
            if not page.scope_ids:
                break
        return tally

    async def _child(self, name: str, page: Night) -> Tally:
        which = "page" if page.by_page else "scope" if len(page.scope_ids) == 1 else "from"
        try:
            tally: Tally = await workflow.execute_child_workflow(
                name,
                replace(page, part_of_nightly=True),
                id=f"{workflow.info().workflow_id}-{name}-{which}-{page.scope_ids[0]}",
                result_type=Tally,
                static_summary=_STEPS[name],
            )
        except ChildWorkflowError as error:
            if isinstance(error.cause, CancelledError):
                raise
            if isinstance(error.cause, ApplicationError) and error.cause.details:
                fields = error.cause.details[0]
                return Tally(**fields | {"failures": [Failed(**each) for each in fields["failures"]]})
            failures = [Failed(each, name, error_code(error)) for each in page.scope_ids]
            return Tally(failed=len(failures), failures=failures)
        return tally
