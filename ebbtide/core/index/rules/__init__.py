"""Rules of indexing. They do no I/O."""
