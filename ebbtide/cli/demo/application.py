"""The demo's application, a career coach. Its one strategy needs no model."""

from collections.abc import Sequence

import ebbtide

CAREER_FIT = "coach.career-fit@1"

_SIGNS = {
    "stable work": "dislikes routine",
    "freelanc": "has freelanced before",
    "savings": "has savings to fall back on",
}


def career_fit(evidence: Sequence[ebbtide.Memory]) -> str | None:
    """Conclude from the evidence. After a retraction, the worker calls this again with what is left."""
    signs = [sign for cue, sign in _SIGNS.items() if any(cue in each.text.lower() for each in evidence)]
    return f"Self-employment may suit them: {', '.join(signs)}" if signs else None


extensions = ebbtide.Extensions(strategies={CAREER_FIT: career_fit})
