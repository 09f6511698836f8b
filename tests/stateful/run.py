"""Runs the machine until it has made so many operations."""

import tempfile
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis.errors import Flaky
from hypothesis.stateful import run_state_machine_as_test

from ebbtide.core.retraction import lookalikes, progress
from tests.stateful.bench import Bench
from tests.stateful.machine import Machine
from tests.stateful.others import other_processes

_STEPS = 90
# After ten examples Hypothesis mostly varies earlier ones, and a new seed gives more variety.
_EXAMPLES_PER_SEED = 10
# So that an operation costs as much at the end of a long run as at its start.
_OPERATIONS_PER_DATABASE = 5_000
# So that a saga has several pages, and other verbs can come between them.
_HOLDS_PER_PAGE = 4


class Violation(AssertionError):
    def __init__(self, promise, evidence, trace, operations):
        lines = [f"Broken after {operations:,} operations: {promise}. {list(evidence)}", *trace]
        super().__init__("\n    ".join(lines))
        self.promise = promise


@dataclass
class Run:
    """`without` names verbs to leave out. With `keep_going`, violations are collected and not raised."""

    servers: dict
    seed: int = 1
    without: tuple = ()
    keep_going: bool = False
    shrink: bool = False
    operations: int = 0
    compared: int = 0
    violations: list = field(default_factory=list)

    def make(self, operations, progress_to=lambda _: None):
        self._rounds, self._wanted = count(), operations
        # Look-alikes are a hint, and with a hashing embedder a meaningless one.
        with (
            patch.object(progress, "PAGE", _HOLDS_PER_PAGE),
            patch.object(lookalikes, "find", lambda *_: lookalikes.Found()),
            other_processes(2) as self.processes,
        ):
            while self.operations < operations:
                self._on_a_new_database(min(operations, self.operations + _OPERATIONS_PER_DATABASE))
                progress_to(self)
        return self

    def wants_more(self):
        return self.operations < self._wanted or self._replaying()

    def count(self):
        self.operations += not self._replaying()

    def _replaying(self):
        return bool(self.violations) and not self.keep_going

    def report(self, *what):
        self.violations.append(Violation(*what, self.operations))
        if not self.keep_going:
            raise self.violations[-1]

    def _on_a_new_database(self, until):
        options = settings(
            max_examples=_EXAMPLES_PER_SEED,
            stateful_step_count=_STEPS,
            phases=[Phase.generate, *[Phase.shrink] * self.shrink],
            derandomize=False,
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        with tempfile.TemporaryDirectory(prefix="ebbtide-stateful-") as home:
            self.bench, self.last_scope = Bench(self.servers, Path(home)), None
            try:
                while self.operations < until:
                    seeded = seed(f"{self.seed}/{next(self._rounds)}")(lambda: Machine(self))
                    run_state_machine_as_test(seeded, settings=options)
            except Flaky:  # Ids are random, and now and then they decide an order.
                if not self.violations:
                    raise
                raise self.violations[0] from None
            finally:
                self.bench.close()
