"""Keeping the keyword and vector indexes in line with Postgres."""
