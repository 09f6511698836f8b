"""python -m training: train the tagger and the change detector, export them and set the thresholds."""

import os

# Before NumPy and PyTorch load. These matrices are too small to split well: run the steps side by side instead.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

from training.run import main

main()
