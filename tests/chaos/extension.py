"""The workers' strategy. It quotes its sources, so a conclusion that escaped a retraction shows their marks."""

import ebbtide

extensions = ebbtide.Extensions(
    strategies={"quote@1": lambda sources: " / ".join(each.text for each in sources)[:2_000]}
)
