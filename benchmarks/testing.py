"""How long an application's tests take with `ebbtide.testing`: python -m benchmarks.testing."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.speed.timing import report, spread

_TESTS = """
import pytest

@pytest.fixture(params=range({repeats}))
def memory(ebbtide_client):
    return ebbtide_client.scope("user:mira")

def test_empty(memory):
    assert list(memory.list()) == []

def test_recall(memory):
    memory.remember("Mira keeps bees")
    assert memory.recall("bees")

def test_retract(memory):
    assert memory.retract(memory.remember("The door code is 4711")).wait().erased

def test_detect(memory):
    old = memory.remember("Mira lives in Leeds")
    memory.remember("Mira has moved to Ghent and lives there now")
    assert memory.get(old).status == "closed"

def test_observe(memory):
    memory.observe([{{"role": "user", "content": "I live in Ghent, by the way."}}])
    assert list(memory.list(kind="semantic"))
"""


def run(folder: Path, *arguments: str) -> float:
    """The seconds that a whole pytest process takes, from its start to its exit."""
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "ebbtide.testing.plugin"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    started = time.perf_counter()
    done = subprocess.run([*command, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, samples = Path(name), {}
        (folder / "test_it.py").write_text(_TESTS.format(repeats=options.repeats + 1))
        run(folder, "--junit-xml=times.xml")  # It also fills the caches that the sessions below rely on.
        for case in ElementTree.parse(folder / "times.xml").iter("testcase"):
            samples.setdefault(case.attrib["name"].partition("[")[0], []).append(float(case.attrib["time"]))
        for test, times in samples.items():
            report("a further test, with its setup and teardown", test=test, **spread(times[1:]))
        for test in ("test_empty", "test_recall", "test_detect"):
            times = [run(folder, f"test_it.py::{test}[0]") for _ in range(options.sessions)]
            report("a session of one test", test=test, median_s=round(statistics.median(times), 2))
    report("machine", cores=os.cpu_count(), load=round(os.getloadavg()[0], 1))


if __name__ == "__main__":
    main()
