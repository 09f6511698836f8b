"""Recall in four languages, on a model-written and model-labelled set."""
