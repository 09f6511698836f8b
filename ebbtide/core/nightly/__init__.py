"""The night's steps, for one scope and for a page of them.

A step is a generator that commits a page of work and then yields its counts. It finds its work from the
scope's state alone, so it can be dropped after any page and started again.
"""

from ebbtide.core.nightly.runs import last_run

__all__ = ["last_run"]
