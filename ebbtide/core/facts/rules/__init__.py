"""Rules about facts. They do no I/O."""
