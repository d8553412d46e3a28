"""How numba compiles the sampler."""

import hashlib
import re
from pathlib import Path
from typing import Any

import numba

from ...backend.toolchain import cache_folder


def _digest_of_sources() -> str:
    """Of the modules that hold compiled code, and of those beside them that they import."""
    sources = {Path(__file__)}
    for path in Path(__file__).parents[1].rglob("*.py"):
        imported = re.findall(r"(?m)^from (\S+) import", path.read_text(encoding="utf-8"))
        if any(name.endswith(".jit") for name in imported):
            sources |= {path, *(path.with_name(f"{name[1:]}.py") for name in imported)}
    code = b"".join(path.read_bytes() for path in sorted(sources) if path.is_file())
    return hashlib.sha256(code).hexdigest()[:16]


# numba checks only the file of the function that is called, and would miss a change in its callees.
_CACHE = cache_folder() / "numba" / _digest_of_sources()


def _decorator(**options: Any) -> Any:
    # Sums may be reordered, which lets them use vector instructions. Infinities keep their meaning.
    fastmath = {"reassoc", "contract", "arcp", "nsz"}
    options |= {"error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    return numba.njit(**options)


def exported(function: Any) -> Any:
    """Compile a function that Python calls, and keep its code in our cache."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)  # type: ignore[attr-defined]
    try:
        return _decorator(cache=True, nogil=True)(function)
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]


# Called from compiled code only, so that no time goes into compiling a wrapper.
compiled = _decorator(no_cpython_wrapper=True)
# The same for a function that makes no array, and so need not count references to any.
lean = _decorator(no_cpython_wrapper=True, _nrt=False)
# The same for one that is called for every column, where passing its arguments would cost most.
inlined = _decorator(no_cpython_wrapper=True, _nrt=False, forceinline=True)
