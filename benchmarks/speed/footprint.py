"""A client's resident memory after it has recalled once from every scope of the largest store.

The client is a process of its own, with default settings, that imports nothing else. It visits the short
scopes first and the full ones last. Its memory is read after every hundredth scope and at the end.
"""

import json
import subprocess
import sys

from benchmarks.speed.results import Results
from benchmarks.speed.stores import Stores

_CLIENT = """
import json, sys, ebbtide, psutil
sizes = []
with ebbtide.Client(home=sys.argv[1]) as client:
    for number, line in enumerate(sys.stdin):
        scope, query = json.loads(line)
        hits = client.scope(scope).recall(query)
        assert hits and not hits.unavailable
        if number % 100 == 9:
            sizes.append(psutil.Process().memory_info().rss)
    print(json.dumps([*sizes, psutil.Process().memory_info().rss]))
"""


def run(stores: Stores, results: Results) -> None:
    size = stores.options.million
    installation, scopes = stores.installation(size), list(stores.models(size))[::-1]
    asked = "\n".join(json.dumps([scope, stores.query(scope)]) for scope in scopes)
    command = [sys.executable, "-c", _CLIENT, installation.path]
    sizes = json.loads(
        subprocess.run(command, input=asked, text=True, check=True, stdout=subprocess.PIPE).stdout
    )
    services = installation.services()
    resident = {
        "a client, after ten scopes": sizes[0],
        "a client, after all": sizes[-1],
        "a client, at its largest": max(sizes),
        "the worker": services["worker"].memory_info().rss,
        "the vector service": services["qdrant"].memory_info().rss,
    }
    with installation.sql() as sql:
        [on_disk] = sql.execute("SELECT pg_database_size(current_database())").fetchone()
    figures = {
        name: {"MB": each // 10**6} for name, each in (resident | {"Postgres, on disk": on_disk}).items()
    }
    results.figures(f"memory, with {len(scopes):,} scopes and {size:,} memories", figures)
    results.row(f"a client after {len(scopes):,} scopes", "", {"MB": max(sizes) / 10**6}, at_most=400)
