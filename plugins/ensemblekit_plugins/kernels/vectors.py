"""Vectors for compiled code: a fixed number of lanes that the usual operators work on at once.

LLVM maps them to whatever the CPU has, from NEON to AVX-512, with the same results. A scalar
beside a vector takes the vector's type in every lane.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from ensemblekit_plugins.kernels.compiling import inline
from ensemblekit_plugins.kernels.primitives import I32, I64, at, call_llvm, intrinsic

type Vector = Any


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"vector({lanes} x {dtype})")


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, models: Any, kind: _VectorType) -> None:
        lane = models.lookup(kind.dtype).get_value_type()
        super().__init__(models, kind, ir.VectorType(lane, kind.lanes))


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(picks))(picks))


def _as(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """`value` as the `wanted` type, repeating a scalar in every lane."""
    if not isinstance(wanted, _VectorType) or isinstance(kind, _VectorType):
        return context.cast(builder, value, kind, wanted)
    empty = context.get_value_type(wanted)(ir.Undefined)
    single = builder.insert_element(empty, context.cast(builder, value, kind, wanted.dtype), I32(0))
    return _shuffle(builder, single, empty, [0] * wanted.lanes)


def _vector_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _VectorType)), None)


def _family(dtype: Any) -> int:
    """0 for floats, 1 for signed integers, 2 for unsigned ones and booleans."""
    return 0 if isinstance(dtype, types.Float) else 1 if getattr(dtype, "signed", False) else 2


def _define_operator(function: Any, instructions: tuple[str, str, str], symbol: str = "") -> None:
    def typer(left: Any, right: Any) -> Any:
        kind = _vector_among(left, right)
        return _VectorType(types.boolean, kind.lanes) if kind and symbol else kind

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = _vector_among(*signature.args)
        pairs = zip(arguments, signature.args, strict=True)
        operands = [_as(context, builder, value, given, kind) for value, given in pairs]
        instruction = getattr(builder, instructions[_family(kind.dtype)])
        return instruction(symbol, *operands) if symbol else instruction(*operands)

    extending.type_callable(function)(lambda _: typer)
    for kinds in ((_VectorType,) * 2, (_VectorType, types.Number), (types.Number, _VectorType)):
        extending.lower_builtin(function, *kinds)(lower)


for _function, _instructions in {
    operator.add: ("fadd", "add", "add"),
    operator.sub: ("fsub", "sub", "sub"),
    operator.mul: ("fmul", "mul", "mul"),
    operator.truediv: ("fdiv", "", ""),
    operator.and_: ("", "and_", "and_"),
    operator.or_: ("", "or_", "or_"),
    operator.lshift: ("", "shl", "shl"),
    operator.rshift: ("", "ashr", "lshr"),
}.items():
    _define_operator(_function, _instructions)

for _function, _symbol in {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
}.items():
    _define_operator(_function, ("fcmp_ordered", "icmp_signed", "icmp_unsigned"), _symbol)


@intrinsic
def load(_: Any, pointer: Any, lanes: Any) -> Any:
    """The items at `pointer`. `lanes` is a constant."""
    kind = _VectorType(pointer.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(arguments[0], context.get_value_type(kind).as_pointer())
        return builder.load(address, align=1)

    return kind(pointer, lanes), emit


@intrinsic
def store(_: Any, pointer: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(arguments[0], arguments[1].type.as_pointer())
        builder.store(arguments[1], address, align=1)

    return (types.void(pointer, vector), emit) if pointer.dtype == vector.dtype else None


@intrinsic
def gather(_: Any, pointer: Any, indices: Any) -> Any:
    """`pointer[index]` for each lane's index."""
    kind = _VectorType(pointer.dtype, indices.lanes)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = context.get_value_type(kind)(ir.Undefined)
        for lane in map(I32, range(kind.lanes)):
            index = builder.zext(builder.extract_element(arguments[1], lane), I64)
            item = builder.load(builder.gep(arguments[0], [index], inbounds=True))
            items = builder.insert_element(items, item, lane)
        return items

    return kind(pointer, indices), emit


@intrinsic
def _permute(_: Any, vector: Any, picks: Any) -> Any:
    """Lane `picks[i]` of `vector` in each lane `i`. LLVM makes one instruction of this."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = arguments[0].type(ir.Undefined)
        for lane in map(I32, range(vector.lanes)):
            pick = builder.extract_element(arguments[1], lane)
            items = builder.insert_element(items, builder.extract_element(arguments[0], pick), lane)
        return items

    return vector(vector, picks), emit


_SET_FIRST = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(
    np.uint8
)


@inline
def set_lanes_first(vector: Vector, mask_bits: int) -> Vector:
    """Of eight lanes, those whose bit is set and then the others, each in their order."""
    return _permute(vector, convert(load(at(_SET_FIRST, mask_bits * 8), 8), np.int32))


@intrinsic
def evens(_: Any, vector: Any) -> Any:
    """Lanes 0, 2, 4 ..."""
    picks = list(range(0, vector.lanes, 2))
    kind = _VectorType(vector.dtype, len(picks))
    return kind(vector), lambda _c, builder, _s, args: _shuffle(builder, args[0], args[0], picks)


@intrinsic
def repeat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""
    scalar = types.unliteral(value)
    kind = _VectorType(scalar, lanes.literal_value)
    return kind(scalar, lanes), lambda context, b, _s, args: _as(context, b, args[0], scalar, kind)


@intrinsic
def counting(_: Any, lanes: Any) -> Any:
    """The int64 vector 0, 1, 2 ..."""
    count = lanes.literal_value
    return _VectorType(types.int64, count)(lanes), lambda *_: ir.VectorType(I64, count)(
        list(range(count))
    )


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as another type. Integers wrap; floats lose their fraction and must fit."""
    old, new = vector.dtype, dtype.instance_type
    kind = _VectorType(new, vector.lanes)
    if _family(old) == 0 or _family(new) == 0:
        instruction = "fptosi" if _family(old) == 0 else "sitofp"
    else:
        instruction = "trunc" if new.bitwidth < old.bitwidth else ("sext", "zext")[not old.signed]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(arguments[0], context.get_value_type(kind))

    return kind(vector, dtype), emit


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise`, lane by lane. On scalars it never becomes a branch."""
    kind = _vector_among(chosen, otherwise) or types.unliteral(chosen)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], signature.args[1:], strict=True)
        choices = [_as(context, builder, value, given, kind) for value, given in pairs]
        result = builder.select(arguments[0], *choices)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return kind(condition, chosen, otherwise), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """The result of a comparison of up to 64 lanes, a bit per lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), I64)

    return types.int64(mask), emit


def _reduction(float_name: str, integer_name: str) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        is_float = _family(vector.dtype) == 0
        suffix = f"v{vector.lanes}{'f' if is_float else 'i'}{vector.dtype.bitwidth}"
        name = f"llvm.vector.reduce.{float_name if is_float else integer_name}.{suffix}"

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            result = call_llvm(builder, name, arguments[0].type.element, arguments[0])
            if is_float:
                result.fastmath.add("nnan")
            return result

        return vector.dtype(vector), emit

    return intrinsic(reduce)


largest, smallest = _reduction("fmax", "smax"), _reduction("fmin", "smin")


@intrinsic
def running_sum(_: Any, vector: Any) -> Any:
    """Each lane plus all the lanes before it, added in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, lanes = arguments[0], vector.lanes
        add = builder.fadd if _family(vector.dtype) == 0 else builder.add
        for step in (1 << power for power in range(lanes.bit_length() - 1)):
            picks = list(range(lanes - step, 2 * lanes - step))
            sums = add(sums, _shuffle(builder, sums.type(None), sums, picks))
        return sums

    return vector(vector), emit


@intrinsic
def last(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(arguments[0], I32(vector.lanes - 1))

    return vector.dtype(vector), emit
