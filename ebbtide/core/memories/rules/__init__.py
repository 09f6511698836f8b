"""Rules about memories. They do no I/O."""
