"""A simulated year of one agent, through the public API: python -m benchmarks.year [--plot FILE]"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import ebbtide
from benchmarks.year import plot, simulation
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from ebbtide.stores.embedder import open_embedder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="where to draw the picture")
    options = parser.parse_args()
    months = []
    with tempfile.TemporaryDirectory(prefix="ebbtide-year-") as home:
        settings = Settings.load(home=home)
        if settings.postgres_url or settings.llm_url:
            parser.error("unset EBBTIDE_POSTGRES_URL and EBBTIDE_LLM_URL: this runs on a stack of its own")
        stack, clock = Stack(settings), simulation.Clock()
        embedder = open_embedder(settings.embedder, settings.embedder_url, settings)
        try:
            stack.up()
            with ebbtide.Client(home=home, clock=clock) as client:
                for month in simulation.live(client.scope("year"), clock, embedder, options.seed):
                    print(json.dumps(month), file=sys.stderr, flush=True)
                    months.append(month)
        finally:
            stack.down()
    result = {"seed": options.seed, "months": months}
    print(json.dumps(result, indent=2))
    if options.plot:
        plot.draw(result, options.plot)


if __name__ == "__main__":
    main()
