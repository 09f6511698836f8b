import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "chat.py"


def test_the_chat_loop_remembers_and_a_takeback_reaches_just_what_came_from_the_line(shared):
    lines = ["My dog is called Biscuit", "I keep my spare key under the blue pot", "/takeback"]
    lines += ["Where is the spare key?", "What is my dog called?"]
    lines += ["I live in Leeds", "we've just moved to Ghent", "Where do I live?"]

    run = subprocess.run(
        [sys.executable, EXAMPLE, "chat-example"],
        input="\n".join(lines),
        env=shared.environment(),
        capture_output=True,
        text=True,
        check=True,
    )

    assert run.stdout.splitlines()[2:] == [
        "Erased, with all that came from it.",
        "I don't know.",
        "You told me: My dog is called Biscuit",
        "Noted.",
        "Noted.",
        "You told me: User's home: Ghent",
    ]
