"""Trains the change detector. Nothing here is installed with the package."""
