"""How far a memory has faded. It is computed on read, from stored facts and the time; no job rewrites it."""

from datetime import timedelta

HALF_LIFE = {
    "working": timedelta(hours=6),
    "task": timedelta(days=7),
    "episodic": timedelta(days=90),
    "semantic": timedelta(days=720),
    "preference": timedelta(days=360),
}


def freshness(
    kind: str,
    age: timedelta,
    *,
    closed_for: timedelta | None = None,
    helped: int = 0,
    misled: int = 0,
    protected: bool = False,
) -> float:
    """From 1 towards 0. `age` runs from the last confirmation; `protected` is pinned or important."""
    if protected or kind == "constraint":
        return 1.0
    if kind == "procedural":
        return (helped + 1) / (helped + misled + 1)
    if kind == "task":
        age = closed_for or timedelta(0)
    return float(0.5 ** max(0.0, age / HALF_LIFE[kind]))
