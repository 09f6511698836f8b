"""Rules of recall. They do no I/O."""
