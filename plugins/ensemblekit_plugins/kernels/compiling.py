"""The three ways to compile a function.

Compiled code releases the GIL, checks no bounds and cannot allocate: callers pass every array in.
Leaving out numba's reference counting makes it both run and compile faster.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from ensemblekit_plugins.kernels.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """A function that Python calls. Its machine code is kept on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def subroutine(function: F) -> F:
    """A function that only compiled code may call."""
    return cast(F, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def inline(function: F) -> F:
    """A subroutine that is merged into its callers, for the bodies of hot loops."""
    return cast(F, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))
