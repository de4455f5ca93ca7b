"""numba's options for code that allocates nothing, and is given its outputs and scratch space.

Without reference counts and unused wrappers, it compiles sooner. It also runs faster: the counts
are atomic, so they keep the processor from overlapping cache misses.
"""

from functools import partial

from numba import njit

_lean = partial(njit, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)

kernel = partial(_lean, nogil=True, cache=True)
# A part of kernels. Python must not call it.
inlined = partial(_lean, forceinline=True, no_cpython_wrapper=True, fastmath=False)
