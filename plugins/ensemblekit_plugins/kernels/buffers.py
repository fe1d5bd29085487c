"""Working memory for kernels."""

import math

import numpy as np
from numpy.typing import DTypeLike

import ensemblekit as ek

CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> ek.Array:
    """Zeros that start on a cache line, so that no vector straddles two. Pages come on demand."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    first = -memory.ctypes.data % CACHE_LINE
    return memory[first : first + size].view(dtype).reshape(shape)
