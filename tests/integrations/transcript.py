def said(memory, **options):
    """The turns that a scope holds, in order."""
    return [f"{turn.role}: {turn.text}" for turn in memory.list(kind="episodic", **options)]
