"""How numba compiles the sampler."""

from typing import Any

import numba


def _decorator(**options: Any) -> Any:
    # Sums may be reordered, which lets them use vector instructions. Infinities keep their meaning.
    fastmath = {"reassoc", "contract", "arcp", "nsz"}
    options |= {"error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    return numba.njit(**options)


# Called from Python. numba keeps the code beside the package, or else in the user's cache.
exported = _decorator(cache=True, nogil=True)
# Called from compiled code only, so that no time goes into compiling a wrapper.
compiled = _decorator(no_cpython_wrapper=True)
# The same for a function that makes no array, and so need not count references to any.
lean = _decorator(no_cpython_wrapper=True, _nrt=False)
# The same for one that is called for every column, where passing its arguments would cost most.
inlined = _decorator(no_cpython_wrapper=True, _nrt=False, forceinline=True)
