"""Postgres, Qdrant, the cache and the models, each behind a small class."""
