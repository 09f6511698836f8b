"""A shelf is the part of the indexes that a memory is filed in. Its number is stored, in `memory.shelf`."""

# Active and suppressed memories are filed by tier. Closed and soft-deleted ones are filed apart.
HOT, WARM, COLD, CLOSED, DELETED = range(5)
OPEN = (HOT, WARM, COLD)
