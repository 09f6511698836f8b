"""How well and how fast one reader finds the period in a question: python -m benchmarks.dates [READER]

The libraries are not dependencies of Ebbtide: docs/benchmarks/dates.md says how to install them.
"""

import argparse
import json
import sys
from importlib import import_module
from time import process_time

from benchmarks.dates.questions import Days, questions
from benchmarks.dates.readers import READERS

ROUNDS = 3


def overlap(one: Days, other: Days) -> float:
    """The days in both, as a share of the days from the earlier start to the later end."""
    shared = (min(one[1], other[1]) - max(one[0], other[0])).days + 1
    return max(shared, 0) / ((max(one[1], other[1]) - min(one[0], other[0])).days + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS, nargs="?", default="ebbtide")
    name = parser.parse_args().reader
    asked = questions()
    import_module("ebbtide.core.recall")  # A process that recalls has loaded this in any case.
    began = process_time()
    read = READERS[name]()
    read(asked[0][0])
    startup_s = process_time() - began

    def answer(text: str) -> list[Days]:
        try:
            return read(text)
        except Exception as error:
            print(f"{type(error).__name__}: {text}", file=sys.stderr)
            return []

    answers = [(meant, answer(text)) for text, meant in asked]
    began = process_time()
    for text, _ in asked * ROUNDS:
        answer(text)
    query_s = (process_time() - began) / ROUNDS / len(asked)
    best = [max((overlap(meant, each) for each in found), default=0) for meant, found in answers if meant]
    undated = [found for meant, found in answers if not meant]
    figures = {
        "right period": f"{sum(share >= 0.5 for share in best)} of {len(best)}",
        "touches it": f"{sum(share > 0 for share in best)} of {len(best)}",
        "false dates": f"{sum(map(bool, undated))} of {len(undated)}",
        "CPU ms a question": round(query_s * 1000, 3),
        "CPU ms to import and read the first": round(startup_s * 1000),
    }
    print(json.dumps({name: figures}))


if __name__ == "__main__":
    main()
