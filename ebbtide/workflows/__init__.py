"""Temporal workflows. They are deterministic, and see nothing but opaque ids and counts."""
