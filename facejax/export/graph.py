"""An ONNX graph under construction."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import onnx
from onnx import helper, numpy_helper

Value = str | np.ndarray  # the name of a tensor that the graph computes, or a constant

# Functions are traced on this many photos. It is a prime, so any size that it divides grows with the batch.
BATCH = 100_003
_OPSET, _FORMAT = 18, 8


class TensorSpec(NamedTuple):
    shape: tuple[int | str, ...]  # a string names a variable size
    dtype: Any = np.float32


def held_as(dtype: Any) -> np.dtype:
    """Floats of every width are held in float32, the only one that all runtimes compute in."""
    return np.dtype(np.float32 if jnp.issubdtype(dtype, jnp.floating) else dtype)


def onnx_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """It has one input, whose first axis is the batch."""

    def __init__(self, source: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self.source = source

    @functools.cached_property
    def count(self) -> str:
        """The batch size, as a tensor of shape [1]."""
        return self.add("Shape", self.source, end=1)

    def add(self, operator: str, /, *inputs: Any, **attributes: Any) -> str:
        """Inputs are values, or lists of integers."""
        name = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, list(map(self._named, inputs)), [name], **attributes))
        return name

    def cast(self, value: Value, dtype: Any) -> str:
        return self.add("Cast", value, to=onnx_type(dtype))

    def sizes(self, sizes: Sequence[Any]) -> Any:
        """A shape in which any size may be a multiple of the batch's."""
        fixed = [size if size % BATCH else 0 for size in sizes]
        multiples = [0 if size % BATCH else size // BATCH for size in sizes]
        return self.add("Add", fixed, self.add("Mul", multiples, self.count)) if any(multiples) else fixed

    def reshape(self, value: Value, shape: Sequence[Any]) -> str:
        # Runtimes infer the other sizes only from a constant shape.
        return self.add("Reshape", value, [size if size % BATCH else -1 for size in shape])

    def model(self, source: Any, outputs: dict[str, tuple[Value, Any]]) -> onnx.ModelProto:
        """`source` and each output come with their shape and dtype."""

        def described(name: str, array: Any) -> onnx.ValueInfoProto:
            shape = [size if isinstance(size, str) or size % BATCH else "photos" for size in array.shape]
            return helper.make_tensor_value_info(name, onnx_type(held_as(array.dtype)), shape)

        ends = [
            helper.make_node("Identity", [self._named(value)], [name]) for name, (value, _) in outputs.items()
        ]
        graph = helper.make_graph(
            self.nodes + ends,
            "facejax",
            [described(self.source, source)],
            [described(name, array) for name, (_, array) in outputs.items()],
            list(self.constants.values()),
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_FORMAT, producer_name="facejax")

    def _named(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.array(value, np.int64) if isinstance(value, list | tuple) else np.asarray(value)
        array = array.astype(held_as(array.dtype))
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"constant_{len(self.constants)}")
        return self.constants[key].name
