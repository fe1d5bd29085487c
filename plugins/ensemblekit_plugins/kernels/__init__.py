"""What the compiled loops stand on: the decorators, their cache, and the CPU's primitives."""

from ensemblekit_plugins.kernels.compiling import inline, kernel, subroutine

__all__ = ["inline", "kernel", "subroutine"]
