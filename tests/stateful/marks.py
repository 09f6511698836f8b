"""Marks: words that no two texts share unless one repeats or quotes the other."""

import re

MARK = re.compile(r"zq\d+x")
_MARKS_IN_A_KEY = 3


def mark(number):
    return f"zq{number}x"


def marks_in(*things):
    return set(MARK.findall(repr(things)))


def quote(marks):
    """Arguments of `remember` that quote the marks in every place that takes content."""
    words = sorted(marks)
    return {
        "text": "Follows from " + " ".join(words),
        "key": "-".join(["on", *words[:_MARKS_IN_A_KEY]]),
        "metadata": {"quotes": words},
    }


def _quote_everywhere(sources):
    return quote(marks_in([(each.text, each.key, each.metadata) for each in sources]))


STRATEGIES = {
    "quote-everywhere": _quote_everywhere,
    # It gives no key or metadata, so Ebbtide decides what the new conclusion takes over from the old.
    "quote-in-text": lambda sources: _quote_everywhere(sources)["text"],
}
