"""Writing, reading and editing memories, and the states that they go through."""
