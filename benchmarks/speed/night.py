"""One night over many due scopes, on the released code and on today's: python -m benchmarks.speed.night

Each side has a stack of its own, and runs `night_side.py` with its own `ebbtide` package.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASED = "93156b0"
_ROOT = Path(__file__).parents[2]


def measure(scopes: int = 10_000, released_scopes: int | None = None) -> dict:
    """Each side's figures, and how many times faster today's night is for a scope.

    `released_scopes` gives the released side fewer scopes; 0 leaves it out. A night has a few seconds of fixed
    cost, so a small number flatters today's code.
    """
    figures = {"today": _side(_ROOT, scopes)}
    if released_scopes != 0:
        with tempfile.TemporaryDirectory() as folder:
            archive = subprocess.run(
                ["git", "archive", RELEASED, "ebbtide"], cwd=_ROOT, check=True, stdout=subprocess.PIPE
            )
            subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
            figures["released"] = _side(Path(folder), released_scopes or scopes)
        figures["times_faster"] = round(figures["released"]["ms_a_scope"] / figures["today"]["ms_a_scope"], 1)
    return figures


def _side(code: Path, scopes: int) -> dict:
    with tempfile.TemporaryDirectory() as home:
        # The caller's settings could lead to another installation.
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("EBBTIDE_") or name == "EBBTIDE_DOWNLOADS"
        }
        done = subprocess.run(
            [sys.executable, "-m", "benchmarks.speed.night_side", str(scopes), str(code)],
            cwd=code,
            env=kept | {"EBBTIDE_HOME": home, "PYTHONPATH": os.pathsep.join([str(code), str(_ROOT)])},
            check=True,
            stdout=subprocess.PIPE,
        )
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scopes", type=int, default=10_000, help="how many are due; at least 100")
    parser.add_argument(
        "--released-scopes", type=int, help="fewer for the released code, which is slow; 0 leaves it out"
    )
    options = parser.parse_args()
    if min(options.scopes, options.released_scopes or 100) < 100:
        parser.error("It takes 100 scopes to have each kind of day in its share.")
    figures = measure(options.scopes, options.released_scopes)
    print(json.dumps({"measure": "a night over due scopes", **figures}))


if __name__ == "__main__":
    main()
