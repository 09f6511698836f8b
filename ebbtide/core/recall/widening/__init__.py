"""`find(widen=True)`: the memories that may belong to a topic, for someone to confirm."""

from ebbtide.core.recall.widening.growth import run

__all__ = ["run"]
