"""Rules of the night. They do no I/O."""
