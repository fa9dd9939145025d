"""Vectors for compiled loops: runs of 32-bit numbers that LLVM keeps in the registers of whatever CPU it has.

Nothing here checks bounds. A place is an index into an array's memory, whatever its shape.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from facejax.runtime.hardware import byte_lanes, cpu_features

WIDEST = 64 if "avx512f" in cpu_features() else 16  # five vectors of this width fit in the registers

_BYTE_LANES = byte_lanes()
# How int8 operands are stored. Without VNNI they are widened, since `vpmaddubsw` saturates at int16.
ACTIVATION_DTYPE: Any = np.uint8 if _BYTE_LANES else np.int16
WEIGHT_DTYPE: Any = np.int8 if _BYTE_LANES else np.int16
OPERANDS_PER_WORD = 4 // np.dtype(WEIGHT_DTYPE).itemsize

_INTEGER = ir.IntType(32)
intrinsic: Any = extending.intrinsic  # Numba calls it with other arguments than it was defined with


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count)
        )


def _pointer(context: Any, builder: Any, kind: Any, array: Any, place: Any, vector: Any) -> Any:
    start = (
        array if isinstance(kind, types.CPointer) else context.make_array(kind)(context, builder, array).data
    )
    return builder.bitcast(builder.gep(start, [place]), vector.as_pointer())


def _repeated(builder: Any, value: Any, count: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INTEGER(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INTEGER, count)(None))


def _part(builder: Any, vector: Any, start: int, count: int) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.VectorType(_INTEGER, count)([*range(start, start + count)])
    )


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def at_address(_: Any, address: Any, dtype: Any) -> Any:
    """A pointer, which serves as a flat array."""
    kind = types.CPointer(dtype.instance_type)
    return kind(types.int64, dtype), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(kind)
    )


@intrinsic
def call_address(_: Any, address: Any, first: Any, second: Any) -> Any:
    """Calls a C function of two arguments that returns nothing."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values[1:]])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])

    return types.void(types.int64, first, second), generate


@intrinsic(prefer_literal=True)
def zeros(_: Any, like: Any, count: Any) -> Any:
    """Of the type that the array `like` holds. `count` is a constant."""
    kind = Vector(like.dtype, count.literal_value)
    return kind(like, count), lambda context, *_: context.get_value_type(kind)(None)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, place: Any, count: Any) -> Any:
    """`count` is a constant, or another vector of that length."""
    kind = Vector(array.dtype, count.count if isinstance(count, Vector) else count.literal_value)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(
            _pointer(context, builder, array, values[0], values[1], context.get_value_type(kind)), align=4
        )

    return kind(array, types.intp, count), generate


@intrinsic
def store(_: Any, array: Any, place: Any, vector: Any) -> Any:
    """In an array of `ACTIVATION_DTYPE`, non-negative floats are rounded down."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value = values[2]
        if array.dtype in (types.uint8, types.int16):
            whole = builder.fptosi(value, ir.VectorType(_INTEGER, vector.count))
            value = builder.trunc(whole, ir.VectorType(ir.IntType(array.dtype.bitwidth), vector.count))
        builder.store(value, _pointer(context, builder, array, values[0], values[1], value.type), align=1)

    return types.void(array, types.intp, vector), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Starts loading the cache line at `address`. An invalid address is ignored."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointer = builder.inttoptr(values[0], cgutils.voidptr_t)
        for_reading, locality, is_data = map(_INTEGER, (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, locality, is_data)

    return types.void(types.int64), generate


def _multiply_add(builder: Any, total: Any, factor: Any, vector: Any) -> Any:
    count, factor = total.type.count, _repeated(builder, factor, total.type.count)
    if total.type.element != _INTEGER:
        return _call(builder, f"llvm.fmuladd.v{count}f32", total.type, factor, vector, total)
    parts, lanes = [], _BYTE_LANES or 8
    operand_type = ir.VectorType(ir.IntType(32 // OPERANDS_PER_WORD), OPERANDS_PER_WORD * lanes)
    for start in range(0, count, lanes):
        sums, *words = (_part(builder, value, start, lanes) for value in (total, factor, vector))
        operands = [builder.bitcast(word, operand_type) for word in words]
        if _BYTE_LANES:
            parts.append(_call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", sums.type, sums, *operands))
        else:
            parts.append(builder.add(sums, _call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, *operands)))
    while len(parts) > 1:
        count = 2 * parts[0].type.count
        both = ir.VectorType(_INTEGER, count)([*range(count)])
        parts = [builder.shuffle_vector(*pair, both) for pair in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@intrinsic
def multiply_add(_: Any, sums: Any, factor: Any, vector: Any) -> Any:
    """`sums + factor * vector`. An int32 packs `OPERANDS_PER_WORD` activations, or weights in `vector`."""
    return sums(sums, factor, vector), lambda _, builder, __, values: _multiply_add(builder, *values)


@intrinsic(prefer_literal=True)
def several(_: Any, value: Any, count: Any) -> Any:
    """A tuple that repeats a value."""
    kind = types.UniTuple(value, count.literal_value)
    return kind(value, count), lambda context, builder, _, values: context.make_tuple(
        builder, kind, values[:1] * len(kind)
    )


@intrinsic
def accumulate(_: Any, sums: Any, factors: Any, places: Any, first: Any, vector: Any) -> Any:
    """`multiply_add` for each of `several` sums, with `factors[places[first]]`, then the next place's."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        totals = []
        for index, total in enumerate(cgutils.unpack_tuple(builder, values[0])):
            place = builder.load(builder.gep(builder.gep(values[2], [values[3]]), [_INTEGER(index)]))
            totals.append(
                _multiply_add(builder, total, builder.load(builder.gep(values[1], [place])), values[4])
            )
        return context.make_tuple(builder, sums, totals)

    return sums(sums, factors, places, types.intp, vector), generate


@intrinsic
def for_each(typing: Any, function: Any, items: Any, shared: Any) -> Any:
    """Calls `function(index, item, shared)` with no loop, so that the vectors stay in their registers."""
    called = typing.resolve_function_type(function, (types.intp, items.dtype, shared), {})

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        for index, item in enumerate(cgutils.unpack_tuple(builder, values[1])):
            context.get_function(function, called)(
                builder, (context.get_constant(types.intp, index), item, values[2])
            )

    return types.void(function, items, shared), generate


@intrinsic
def as_floats(_: Any, vector: Any) -> Any:
    kind = Vector(types.float32, vector.count)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return values[0] if vector == kind else builder.sitofp(values[0], context.get_value_type(kind))

    return kind(vector), generate


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.fmax.v{vector.count}f32", ir.FloatType(), values[0])

    return types.float32(vector), generate


def _elementwise(operation: Any) -> Any:
    """Of a vector of floats, and another or a number."""

    @intrinsic
    def function(_: Any, vector: Any, other: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return operation(builder, values[0], _repeated(builder, values[1], vector.count))

        return vector(vector, other if isinstance(other, Vector) else types.float32), generate

    return function


maximum = _elementwise(
    lambda builder, one, other: builder.select(builder.fcmp_ordered(">", one, other), one, other)
)
add = _elementwise(lambda builder, one, other: builder.fadd(one, other))
multiply = _elementwise(lambda builder, one, other: builder.fmul(one, other))
