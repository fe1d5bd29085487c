"""Pointers, atomics and bit tricks: what every CPU can do and Python cannot say.

Apart from `yield_address`, these may be called only from compiled code.
"""

import ctypes
import sys
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

type Pointer = Any
type Record = Any  # one item of a structured array

# In compiled code `int` leaves a narrow or unsigned integer as it is. This widens it.
as_int = cast(Callable[[Any], int], np.int64)

I32, I64 = ir.IntType(32), ir.IntType(64)


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """`typer` maps argument types to a signature and a function that emits the instructions."""
    return cast(Callable[..., Any], extending.intrinsic(prefer_literal=True)(typer))


def call_llvm(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def at(_: Any, source: Any, index: Any) -> Any:
    """A pointer to a flat index of an array or pointer. Indexing it has no test for negatives."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        base = arguments[0]
        if isinstance(source, types.Array):
            base = context.make_array(source)(context, builder, base).data
        return builder.gep(base, [arguments[1]])

    return types.CPointer(source.dtype)(source, types.intp), emit


@intrinsic
def address_of(_: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda _c, builder, _s, args: builder.ptrtoint(args[0], I64)


@intrinsic
def pointer_to(_: Any, address: Any, dtype: Any) -> Any:
    result = types.CPointer(dtype.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(types.int64, dtype), emit


@intrinsic
def on_stack(_: Any, count: Any, dtype: Any) -> Any:
    """A pointer to a constant number of uninitialized items that last until the caller returns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = context.get_data_type(dtype.instance_type)
        return cgutils.alloca_once(builder, item, size=count.literal_value)

    return types.CPointer(dtype.instance_type)(count, dtype), emit


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    """Start bringing an address into the cache. It need not be valid."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(arguments[0], cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.void(pointer), emit


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call_llvm(builder, "llvm.fmuladd.f64", ir.DoubleType(), *arguments)

    return types.float64(types.float64, types.float64, types.float64), emit


@intrinsic
def atomic_load(_: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(arguments[0], "acquire", 8, typ=I64)

    return types.int64(pointer), emit


def _atomic(operation: str) -> Callable[..., Any]:
    """An indivisible update of an int64 that returns the value from before."""

    def update(_: Any, pointer: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.atomic_rmw(operation, *arguments, "acq_rel")

        return types.int64(pointer, types.int64), emit

    return intrinsic(update)


atomic_add, atomic_max, atomic_swap = _atomic("add"), _atomic("max"), _atomic("xchg")


@intrinsic
def call_address(_: Any, address: Any) -> Any:
    """Call a C function that takes nothing. An address passed in keeps the caller cacheable."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.call(builder.inttoptr(arguments[0], ir.FunctionType(I32, []).as_pointer()), [])

    return types.void(types.int64), emit


def yield_address() -> int:
    """Where the system's function for giving up the rest of a time slice is."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0
