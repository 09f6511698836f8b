"""A chat loop with memory. Run `ebbtide up`, then `python examples/chat.py`, and type.

`/takeback` retracts your last line. `answer` stands in for a model, so this needs no API key.
"""

import sys
import uuid

import ebbtide


def answer(context: str, message: str, hits: list[ebbtide.Hit]) -> tuple[str, list[ebbtide.Hit]]:
    """Give your model `context` and `message`. Return its reply, and the hits that the reply drew on.

    Ask the model to cite them. Naming every hit is safe, but then each retraction takes more with it.
    """
    relevant = [hit for hit in hits if hit.parts["similarity"] > 0.3]
    if message.endswith("?") and relevant:
        return f"You told me: {relevant[0].text}", relevant[:1]
    return ("I don't know." if message.endswith("?") else "Noted."), []


def turn(memory: ebbtide.Scope, session: str, message: str) -> tuple[str, ebbtide.Memory]:
    # 1. Recall before storing, or the message finds itself.
    hits = memory.recall(message, k=5, token_budget=600)
    reply, used = answer(hits.as_prompt(), message, hits)

    # 2. The user's words are evidence in their own right, so they have no sources.
    said = memory.remember(message, kind="episodic", session=session, metadata={"role": "user"})

    # 3. A reply that repeats a memory names it, and not the whole conversation so far. If every turn
    #    named the one before, retracting any line would reach all that followed.
    if used:
        memory.remember(reply, kind="episodic", session=session, sources=used, metadata={"role": "assistant"})

    # 4. A fact that you extract names the message that it came from. A model would pick these out.
    if message.lower().startswith(("i ", "i'm ", "i've ", "my ")):
        memory.remember(message, kind="semantic", sources=[said], endorsed=True)
    return reply, said


def main() -> None:
    with ebbtide.Client() as client:
        memory = client.scope(sys.argv[1] if len(sys.argv) > 1 else "example:chat")
        session, last = uuid.uuid4().hex, None
        for line in filter(None, map(str.strip, sys.stdin)):
            if line != "/takeback":
                reply, last = turn(memory, session, line)
                print(reply)
            elif last is not None:
                print(f"Erased {memory.retract(last).wait().counts['erased']} memories.")


if __name__ == "__main__":
    main()
