"""The three transforms of Winograd's F(4x4, 3x3) convolution (Lavin and Gray 2016), as Numba intrinsics.

The fractions of the kernel transform are moved into the output transform, so that int8 needs only integers.
For activations from 0 to 480 and int8 weights, transformed values fit int16: they reach 68 * 480 and
49 * 128. Sums may wrap around in int32, which is harmless while an output is below `OUTPUT_LIMIT`.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types

from facejax.kernels.vectors import intrinsic

VECTOR_BYTES = 32  # of channels, which one call transforms

_INTEGER_POINTS = 1, 2
_FLOAT_POINTS = 0.625, 1.5  # these round several times less than the integer points
_OUTPUT_SHIFT = 6  # with the integer points, the output transform multiplies by 24**2 = 2**6 * 9
OUTPUT_LIMIT = 2 ** (31 - _OUTPUT_SHIFT)


@dataclasses.dataclass(frozen=True)
class _Operand:
    """An LLVM vector of integers or floats, whose operators emit instructions."""

    builder: Any
    value: Any

    @property
    def is_integer(self) -> bool:
        return isinstance(self.value.type.element, ir.IntType)

    def _emit(self, instruction: str, other: _Operand | float) -> _Operand:
        vector_type = self.value.type
        right = other.value if isinstance(other, _Operand) else vector_type([other] * vector_type.count)
        name, flags = (instruction, ()) if self.is_integer else (f"f{instruction}", ("contract",))
        return _Operand(self.builder, getattr(self.builder, name)(self.value, right, flags=flags))

    def __add__(self, other: _Operand) -> _Operand:
        return self._emit("add", other)

    def __sub__(self, other: _Operand) -> _Operand:
        return self._emit("sub", other)

    def __rmul__(self, factor: float) -> _Operand:
        return self._emit("mul", factor)

    @property
    def points(self) -> tuple[float, float]:
        """The interpolation points are 0, infinity, and plus and minus these two."""
        return _INTEGER_POINTS if self.is_integer else _FLOAT_POINTS

    def remove_output_factor(self) -> _Operand:
        factor = _get_output_factor(*self.points) ** 2
        if self.is_integer:  # the modular inverse divides exactly, even after a wraparound
            return (pow(int(factor) >> _OUTPUT_SHIFT, -1, 2**32) * self)._emit("ashr", _OUTPUT_SHIFT)
        return 1 / factor * self


def _get_output_factor(a: float, b: float) -> float:
    """The common denominator of the output transform along one axis."""
    return 2 * a**2 * b**2 * (b**2 - a**2)


def _transform_input_row(row: Sequence[_Operand], a: float, b: float) -> list[_Operand]:
    d0, d1, d2, d3, d4, d5 = row
    even_a, odd_a = d4 - b**2 * d2, d3 - b**2 * d1
    even_b, odd_b = d4 - a**2 * d2, d3 - a**2 * d1
    return [
        even_b - b**2 * (d2 - a**2 * d0),
        even_a + a * odd_a,
        even_a - a * odd_a,
        even_b + b * odd_b,
        even_b - b * odd_b,
        d5 - a**2 * d3 - b**2 * odd_b,
    ]


def _transform_kernel_row(row: Sequence[_Operand], a: float, b: float) -> list[_Operand]:
    g0, g1, g2 = row
    even_a, even_b = g0 + a**2 * g2, g0 + b**2 * g2
    return [g0, even_a + a * g1, even_a - a * g1, even_b + b * g1, even_b - b * g1, g2]


def _transform_output_row(row: Sequence[_Operand], a: float, b: float) -> list[_Operand]:
    m0, m1, m2, m3, m4, m5 = row
    even_a, odd_a = b**2 * (m1 + m2), a * b**2 * (m1 - m2)
    even_b, odd_b = a**2 * (m3 + m4), a**2 * b * (m3 - m4)
    return [
        even_b - even_a + 2 * (b**2 - a**2) * m0,
        odd_b - odd_a,
        b**2 * even_b - a**2 * even_a,
        b**2 * odd_b - a**2 * odd_a + _get_output_factor(a, b) * m5,
    ]


def _make_transform(
    transform_row: Callable[[Sequence[_Operand], float, float], list[_Operand]],
    source_size: int,
    postprocess: Callable[[_Operand], _Operand] = lambda operand: operand,
) -> Any:
    """Returns `transform(dtype, source, row_stride, column_stride, target, target_stride)`.

    It reads a square tile of vectors at the address `source`, applies `transform_row` along both axes, and
    writes the result in row-major order at the address `target`. Strides are in bytes.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, source, row_stride, column_stride, target, target_stride = arguments
        dtype = signature.args[0].instance_type
        vector_type = ir.VectorType(context.get_value_type(dtype), 8 * VECTOR_BYTES // dtype.bitwidth)

        def advance_address(address: Any, stride: Any, count: int) -> Any:
            return builder.add(address, builder.mul(stride, stride.type(count)))

        def get_pointer(address: Any, stride: Any, index: int) -> Any:
            return builder.inttoptr(advance_address(address, stride, index), vector_type.as_pointer())

        columns = []
        for column in range(source_size):
            top = advance_address(source, column_stride, column)
            vectors = [builder.load(get_pointer(top, row_stride, row), align=4) for row in range(source_size)]
            operands = [_Operand(builder, vector) for vector in vectors]
            columns.append(transform_row(operands, *operands[0].points))
        outputs = (
            output for row in zip(*columns, strict=True) for output in transform_row(row, *row[0].points)
        )
        for index, output in enumerate(outputs):
            builder.store(postprocess(output).value, get_pointer(target, target_stride, index), align=4)

    @intrinsic
    def transform(
        _: Any, dtype: Any, source: Any, row_stride: Any, column_stride: Any, target: Any, target_stride: Any
    ) -> Any:
        return types.void(dtype, *[types.int64] * 5), generate

    return transform


transform_input = _make_transform(_transform_input_row, 6)
transform_kernel = _make_transform(_transform_kernel_row, 3)
transform_output = _make_transform(_transform_output_row, 6, _Operand.remove_output_factor)
