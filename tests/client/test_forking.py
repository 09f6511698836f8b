import subprocess
import sys
from pathlib import Path

from tests.support.installation import WAIT_S


def test_a_client_works_on_both_sides_of_a_fork(shared):
    program = [sys.executable, Path(__file__).with_name("forks.py")]

    ran = subprocess.run(program, env=shared.environment(), capture_output=True, text=True, timeout=WAIT_S)

    assert (ran.returncode, ran.stdout) == (0, "['First']\n"), ran.stderr
    assert "Traceback" not in ran.stderr
