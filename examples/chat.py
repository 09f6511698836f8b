"""A chat loop with memory. Run `ebbtide up`, then `python examples/chat.py`, and type.

`/takeback` retracts your last line. `answer` stands in for a model, so this needs no API key.
"""

import sys
import uuid

import ebbtide


def answer(context: str, message: str, hits: list[ebbtide.Hit]) -> tuple[str, list[ebbtide.Hit]]:
    """Give your model `context` and `message`. Return its reply, and the hits that it cited."""
    relevant = [hit for hit in hits if hit.role == "user" and not hit.outdated and hit.score > 0.4]
    relevant = [hit for hit in relevant if not hit.text.endswith("?")]
    if message.endswith("?") and relevant:
        return f"You told me: {relevant[0].text}", relevant[:1]
    return ("I don't know." if message.endswith("?") else "Noted."), []


def turn(memory: ebbtide.Scope, session: str, message: str) -> tuple[str, ebbtide.Memory]:
    # 1. Recall before storing, or the message finds itself.
    hits = memory.recall(message, k=5, token_budget=600)
    reply, cited = answer(hits.as_prompt(), message, hits)

    # 2. Observe what was said. The worker finds the facts in it, and what they replace.
    (said,) = memory.observe([{"role": "user", "content": message}], session=session)

    # 3. A reply that repeats a memory names it, so that it goes when that is retracted. Name what was cited
    #    and no more: if replies name every hit, they chain up, and one retraction takes most of them.
    memory.remember(reply, kind="episodic", role="assistant", session=session, sources=cited)
    return reply, said


def main() -> None:
    with ebbtide.Client() as client:
        memory = client.scope(sys.argv[1] if len(sys.argv) > 1 else "example:chat")
        session, last = uuid.uuid4().hex, None
        for line in filter(None, map(str.strip, sys.stdin)):
            memory.settle()  # Piped lines come faster than the worker. Nobody types that fast.
            if line != "/takeback":
                reply, last = turn(memory, session, line)
                print(reply)
            elif last is not None:
                memory.retract(last).wait()
                print("Erased, with all that came from it.")


if __name__ == "__main__":
    main()
