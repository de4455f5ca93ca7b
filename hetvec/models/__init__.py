"""The methods and the engines that they share."""

import os

# After each operation torch's idle OpenMP workers spin for some milliseconds, taking the cores from
# our own kernels' threads. The limit is read once, when torch is first imported.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
