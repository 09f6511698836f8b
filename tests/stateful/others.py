"""Clients in other processes, each with snapshots of its own, which it refreshes only when it is asked to recall."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context

import ebbtide
from tests.stateful.hashing import HashingEmbedder

_here = {}


@contextmanager
def other_processes(count):
    with ExitStack() as stack:
        yield [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in range(count)]


def client_of(options, clock):
    client = ebbtide.Client(**options, clock=clock)
    client._session._rt.embedder = lambda _: HashingEmbedder()
    client._session.note_recalls = lambda _: None
    return client


def answer(hits):
    return list(hits), hits.constraints, hits.ranked


def recall(options, scope, now, query, k):
    if _here.get("options") != options:
        if "client" in _here:
            _here["client"].close()
        _here.update(options=options, client=client_of(options, lambda: _here["now"]))
    _here["now"] = now
    return answer(_here["client"].scope(scope).recall(query, k=k))
