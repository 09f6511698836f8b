"""The night's steps for one scope."""
