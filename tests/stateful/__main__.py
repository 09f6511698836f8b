"""Call a scope's verbs in any order on the real stores, and check every answer against a model."""

import argparse
import logging
import os
import signal
import sys
import tempfile
import time

import structlog

from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from tests.stateful.run import Run, Violation
from tests.support.installation import create_template

parser = argparse.ArgumentParser(prog="python -m tests.stateful", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--operations", type=int, default=20_000)
parser.add_argument("--without", nargs="+", default=(), metavar="VERB", help="leave these verbs out")
way = parser.add_mutually_exclusive_group()
way.add_argument("--shrink", action="store_true", help="shorten a failing sequence, for up to five minutes")
way.add_argument("--keep-going", action="store_true", help="list every promise that breaks")
options = vars(parser.parse_args())
operations = options.pop("operations")

# A developer's own settings must not lead the run to real data.
kept_home = os.environ.get("EBBTIDE_TEST_HOME")
for name in [name for name in os.environ if name.startswith("EBBTIDE_") and name != "EBBTIDE_DOWNLOADS"]:
    del os.environ[name]


shown = set()


def show(run):
    for violation in run.violations:
        if violation.promise not in shown:
            shown.add(violation.promise)
            print(violation, file=sys.stderr)
    took_s = time.monotonic() - started
    done = f"{run.operations:,} operations in {took_s:,.0f} s, {run.compared:,} recalls compared"
    print(f"{done}, {len(run.violations)} violations", flush=True)


# Work that waits for a held source is logged as a warning. Work that fails is a violation.
structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the stack is taken down.
with tempfile.TemporaryDirectory(prefix="ebbtide-stateful-") as home:
    stack = Stack(Settings.load(home=kept_home or home))
    try:
        stack.up(["postgres", "qdrant", "cache", "temporal"])
        create_template(stack.connection())
        run, started = Run(stack.connection(), **options), time.monotonic()
        run.make(operations, show)
    except Violation as violation:
        sys.exit(str(violation))
    finally:
        if not kept_home:
            stack.down()

sys.exit(bool(run.violations))
