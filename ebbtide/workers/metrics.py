"""A worker's Prometheus metrics. Their labels are activity names and error codes, never a scope."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from ebbtide.core import extension_calls, failures
from ebbtide.core.ops import health
from ebbtide.core.runtime import Runtime
from ebbtide.errors import EbbtideError

_BUCKETS_S = (0.005, 0.025, 0.1, 0.5, 2, 10, 30, 120, 600)


class Metrics(Interceptor):
    def __init__(self, rt: Runtime) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(_Gauges(rt))
        ProcessCollector(registry=self.registry)
        hung = Gauge(
            "ebbtide_hung_extension_calls",
            "This worker's calls that passed their deadline and have not returned.",
            ["kind"],
            registry=self.registry,
        )
        for kind in extension_calls.KINDS:
            hung.labels(kind).set_function(partial(rt.extension_calls.hung, kind))
        self.attempts = Counter(
            "ebbtide_activity_attempts",
            "Attempts, by error code or ok.",
            ["activity", "code"],
            registry=self.registry,
        )
        self.items = Counter(
            "ebbtide_items",
            "What activities did, as their audit rows count it.",
            ["activity", "what"],
            registry=self.registry,
        )
        self.seconds = Histogram(
            "ebbtide_activity_seconds",
            "Time an attempt took.",
            ["activity"],
            buckets=_BUCKETS_S,
            registry=self.registry,
        )

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Measured(next, self)


class _Measured(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, metrics: Metrics) -> None:
        super().__init__(next)
        self._metrics = metrics

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        name, started, code = activity.info().activity_type, time.monotonic(), "ok"
        try:
            result = await self.next.execute_activity(input)
        except Exception as error:
            code = failures.code_of(error)
            raise
        finally:
            self._metrics.attempts.labels(name, code).inc()
            self._metrics.seconds.labels(name).observe(time.monotonic() - started)
        for what, count in getattr(result, "counts", {}).items():
            self._metrics.items.labels(name, what).inc(count)
        return result


class _Gauges(Collector):
    """Read from Postgres at each scrape, so every worker reports the same installation-wide figures."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            work = health.work(self._rt)
        except EbbtideError:
            work = None
        yield GaugeMetricFamily(
            "ebbtide_postgres_up", "Whether this worker can read Postgres.", work is not None
        )
        if work is None:
            return
        night = work.last_nightly
        gauges = {
            "outbox_rows": ("Rows that wait to be processed.", work.outbox.waiting),
            "outbox_oldest_age_seconds": ("How long the oldest has waited.", work.outbox.oldest_age_s),
            "outbox_set_aside_rows": ("Rows that kept failing.", work.outbox.set_aside),
            "stuck_retractions": (
                "Retractions that failed or are overdue, up to 100.",
                len(work.stuck_retractions),
            ),
            "nightly_failed_scopes": ("Scopes whose last night failed.", work.failed_scopes),
            "nightly_started_timestamp_seconds": (
                "When the last night began.",
                night.started_at.timestamp() if night else 0,
            ),
            "unscrubbed_erasures": ("Erasures whose bytes await a scrub.", work.unscrubbed_erasures),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"ebbtide_{name}", meaning, value)
