"""Trying each configured service as Ebbtide will use it, and saying what to change. No user's data is touched."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from ebbtide.core.ops.doctor import cache, erasure, models, postgres, qdrant, temporal
from ebbtide.core.ops.doctor.findings import Examination, Finding, Verdict, ok
from ebbtide.core.runtime import Runtime
from ebbtide.settings import Settings

__all__ = ["Finding", "examine"]


def examine(resolve: Callable[[], Settings], search_attributes: Sequence[str]) -> list[Finding]:
    exam = Examination()
    opened: list[Runtime] = []
    with ExitStack() as stack:

        def settings() -> Verdict:
            opened.append(stack.enter_context(closing(Runtime(resolve()))))
            return ok("They are complete, and the policy is sound.")

        exam.run("settings", "values", settings)
        for rt in opened:
            postgres.examine(exam, rt)
            width = models.examine(exam, rt)
            qdrant.examine(exam, rt, width)
            cache.examine(exam, rt)
            temporal.examine(exam, rt.settings, search_attributes)
            erasure.examine(exam, rt)
    return exam.findings
