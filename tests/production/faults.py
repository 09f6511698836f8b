"""Cutting services off, slowing them, and having them refuse their credentials."""

from contextlib import ExitStack, contextmanager

SERVICES = ("postgres", "qdrant", "valkey", "models", "temporal")


@contextmanager
def suffering(services, fault, *names):
    with ExitStack() as faults:
        for name in names:
            if fault == "refusing":
                faults.enter_context(services[name].refusing())
                continue
            for link in services[name].links:
                # Postgres is asked some hundreds of times for each request to another.
                delay_s = 0.004 if name == "postgres" else 0.05
                faults.enter_context(link.cut() if fault == "cut" else link.slowed(delay_s))
        yield
