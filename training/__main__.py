"""python -m training: mine negatives, train the adapter, export it and set its thresholds."""

import os

# Before NumPy and PyTorch load. The training loop runs its own threads.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

from training.run import main

main()
