"""The ways to compile a function.

Compiled code releases the GIL, checks no bounds and cannot allocate: callers pass every array in.
Left alone, numba optimizes and assembles a function again inside each of its callers, and once
more for each literal argument and memory layout. Here only the outermost one is, and only once.
"""

import gc
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Annotated, Any, cast

from numba import types
from numba.core import compiler, registry
from numba.core.codegen import JITCodeLibrary

import ensemblekit as ek
from ensemblekit_plugins.kernels.cache import KernelCache

type Strided = Annotated[ek.Array, "any layout"]
"""Marks a kernel's parameter as the user's array: any strides, never written to."""

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
    "forceinline": False,  # these two would otherwise be inherited from the first caller
    "fastmath": False,
}


class _SubroutineLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel, so it has no address to bind globals at."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        # Private subroutines can shed the arguments that they do not use.
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        kind = _SubroutineLibrary if self.state.flags.no_cpython_wrapper else _KernelLibrary
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # The compiler makes millions of objects, and collecting them takes a fifth of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    is_kept_apart = False

    def compile(self, given: Any) -> Any:
        parameters = inspect.signature(self.py_func).parameters.values()
        general = tuple(
            kind.copy(layout="A", readonly=True)
            if parameter.annotation == Strided
            else types.unliteral(kind)
            for kind, parameter in zip(given, parameters, strict=True)
        )
        entry_point = super().compile(general)
        if self.is_kept_apart:
            compiled = self.overloads[general]
            compiled.library.get_function(compiled.fndesc.mangled_name).add_function_attribute(
                "noinline"
            )
        if general != tuple(given) and not self.targetoptions.get("no_cpython_wrapper"):
            self._insert([kind._code for kind in given], entry_point, False)
        return entry_point


def _dispatcher[F: Callable[..., Any]](function: F, **options: Any) -> Any:
    return _Dispatcher(function, {}, _OPTIONS | options, _Compiler)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """A function that Python calls. Its machine code is kept on disk."""
    dispatcher = _dispatcher(function)
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def subroutine[F: Callable[..., Any]](function: F) -> F:
    """A function that only compiled code may call."""
    return cast(F, _dispatcher(function, no_cpython_wrapper=True))


def inline[F: Callable[..., Any]](function: F) -> F:
    """A subroutine that is merged into its callers, for the bodies of hot loops."""
    return cast(F, _dispatcher(function, no_cpython_wrapper=True, forceinline=True))


def hot_loop[F: Callable[..., Any]](function: F) -> F:
    """A subroutine that is kept apart from its callers, so that it has the registers to itself."""
    dispatcher = _dispatcher(function, no_cpython_wrapper=True)
    dispatcher.is_kept_apart = True
    return cast(F, dispatcher)


def summation[F: Callable[..., Any]](function: F) -> F:
    """A subroutine that may add its floats in any order, which lets a sum vectorize."""
    return cast(F, _dispatcher(function, no_cpython_wrapper=True, fastmath={"reassoc"}))
