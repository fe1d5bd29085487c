"""What the compiled loops stand on: the decorators, their cache, and the CPU's primitives."""

from ensemblekit_plugins.kernels.buffers import aligned_zeros
from ensemblekit_plugins.kernels.compiling import (
    Strided,
    hot_loop,
    inline,
    kernel,
    subroutine,
    summation,
)

__all__ = ["Strided", "aligned_zeros", "hot_loop", "inline", "kernel", "subroutine", "summation"]
