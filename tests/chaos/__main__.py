"""Run writers and workers on a stack of their own while killing its services, and check the promises."""

import argparse
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.chaos.run import run
from tests.chaos.sabotage import SAFEGUARDS

_SHOWN = 20

parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--kills", type=int, default=200)
parser.add_argument("--operations", type=int, default=20_000)
parser.add_argument("--writers", type=int, default=4)
parser.add_argument("--without", choices=SAFEGUARDS, help="take a safeguard out, so that the run must fail")
options = parser.parse_args()
if options.kills < 0 or options.writers < 1 or options.operations < 100:
    parser.error("it takes at least one writer, 100 operations, and no fewer than 0 kills")

# A developer's own settings must not lead the run to real data.
for name in [name for name in os.environ if name.startswith("EBBTIDE_") and name != "EBBTIDE_DOWNLOADS"]:
    del os.environ[name]

signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the stack is taken down.
home = Path(tempfile.mkdtemp(prefix="ebbtide-chaos-"))
print(f"The run's home is {home}. It is kept if the run fails.", file=sys.stderr)
figures, violations = run(home, **vars(options), report=lambda line: print(line, file=sys.stderr))
print(json.dumps(figures, indent=2))
for violation in violations[:_SHOWN]:
    print(f"{violation.kind}: {violation.detail}", file=sys.stderr)
if violations:
    sys.exit(1)
shutil.rmtree(home)
