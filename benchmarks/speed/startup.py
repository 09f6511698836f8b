"""From `import ebbtide` to the first recall, and `ebbtide --help`, for this tree and for a released commit.

Each sample is a new process, with bytecode compiled and files in the page cache, and the versions take turns.
The release is read from git, runs with the same libraries, and has an installation that it made itself, with
one scope of the same texts. The floor is a program that does what no client can avoid: for a recall it loads
the model, embeds the query and asks Postgres one question, and for help it starts Python. What is avoidable
is the time above that floor.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path

import ebbtide
from benchmarks.speed.installation import Installation
from benchmarks.speed.results import Results
from benchmarks.speed.stores import Stores
from benchmarks.speed.turns import Sample, summed_up, take_turns, timed
from ebbtide.stores.model_files import model_files

_ROOT = Path(ebbtide.__file__).parents[1]
_LOAD = """
import sys, ebbtide
with ebbtide.Client() as client:
    texts = sys.stdin.read().splitlines()
    rows = [{"text": text, "kind": "episodic", "session": str(at // 50)} for at, text in enumerate(texts)]
    for start in range(0, len(rows), 500):
        client.scope("user-0").remember_many(rows[start : start + 500])
    client.scope("user-0").settle()
"""
_RECALL = """
import os, sys, time
started = time.perf_counter()
import ebbtide
hits = ebbtide.Client().scope("user-0").recall(sys.argv[1])
print(time.perf_counter() - started)
assert hits and not hits.unavailable and ebbtide.__file__.startswith(os.getcwd())
"""
_FLOOR = """
import os, sys, time
started = time.perf_counter()
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime, psycopg, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[3])
tokenizer.padding = None
ids = numpy.array([tokenizer.compile().encode(sys.argv[1]).ids], numpy.int64)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
model = onnxruntime.InferenceSession(sys.argv[2], options, providers=["CPUExecutionProvider"])
model.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})
psycopg.connect(sys.stdin.read()).execute("SELECT 1")
print(time.perf_counter() - started)
"""


def run(stores: Stores, results: Results) -> None:
    commit, ours = stores.options.release, stores.installation(stores.small)
    source, theirs = stores.home / "release-source", Installation(stores.home / "release")
    _check_out(commit, source)
    now, released = partial(_python, _ROOT, ours.path), partial(_python, source, theirs.path)
    model, url = (
        model_files(stores.settings.embedder, stores.settings.downloads),
        ours.stack.connection()["postgres_url"],
    )

    def first_recall(python, program: str, _: int) -> list[Sample]:
        return [Sample(float(python("-c", program, stores.query("user-0"), *model, text=url)))]

    def whole(python, *arguments: str):
        return lambda _: [Sample(timed(python, *arguments).seconds)]

    measures = {
        "import to first recall": {
            "now": partial(first_recall, now, _RECALL),
            commit: partial(first_recall, released, _RECALL),
            "floor": partial(first_recall, now, _FLOOR),
        },
        "ebbtide --help": {
            "now": whole(now, "-m", "ebbtide", "--help"),
            commit: whole(released, "-m", "ebbtide", "--help"),
            "floor": whole(now, "-c", "pass"),
        },
    }
    try:
        theirs.remove()
        released("-m", "ebbtide", "up")
        released("-c", _LOAD, text="\n".join(stores.seed_texts["full-0"]))
        theirs.wait_until_idle()
        for measure, blocks in measures.items():
            figures = summed_up(take_turns(blocks, -(-stores.options.calls // 40)))
            results.figures(measure, figures)
            new, old, floor = (each["median_ms"] for each in figures.values())
            results.row(measure, commit, {"median": new / old})
            results.row(
                f"{measure}, above the floor", commit, {"median": (new - floor) / (old - floor)}, at_most=0.5
            )
    finally:
        theirs.remove()


def _check_out(commit: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    archive = subprocess.run(
        ["git", "archive", commit, "ebbtide"], cwd=_ROOT, check=True, stdout=subprocess.PIPE
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def _python(source: Path, home: Path, *arguments: object, text: str = "") -> str:
    environment = os.environ | {
        "PYTHONPATH": str(source),
        "EBBTIDE_HOME": str(home),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=source, env=environment, input=text, text=True, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"A program run from {source} failed:\n{done.stderr}")
    return done.stdout
