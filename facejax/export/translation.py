"""Translates a JAX function to ONNX, one primitive at a time, so that no network is described twice."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend import core

from facejax.errors import FacejaxError
from facejax.export.graph import BATCH, Graph, Value, held_as

_ALIKE = {
    **{
        name: name.title()
        for name in ("abs", "add", "and", "div", "erf", "exp", "floor", "log", "max", "min")
    },
    **{name: name.title() for name in ("mul", "neg", "not", "or", "round", "sqrt", "sub", "tanh")},
    **{"eq": "Equal", "ge": "GreaterOrEqual", "gt": "Greater", "le": "LessOrEqual", "lt": "Less"},
    **{"copy": "Identity", "logistic": "Sigmoid", "stop_gradient": "Identity"},
}
_REDUCTIONS = {"reduce_max": "ReduceMax", "reduce_min": "ReduceMin", "reduce_sum": "ReduceSum"}
_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def to_onnx(
    function: Callable[[jax.Array], Mapping[str, jax.Array]], source: str, shape: Sequence[int]
) -> onnx.ModelProto:
    """`function` takes any number of uint8 arrays of this shape, and gives its outputs by name."""
    given = jax.ShapeDtypeStruct((BATCH, *shape), np.uint8)
    traced, returned = jax.make_jaxpr(function, return_shape=True)(given)
    graph = Graph(source)
    values = dict(zip(sorted(returned), _translate(graph, traced, [source]), strict=True))
    return graph.model(given, {name: (values[name], returned[name]) for name in values})


def _translate(graph: Graph, closed: Any, inputs: Sequence[Value]) -> list[Value]:
    jaxpr = closed.jaxpr
    known = dict(
        zip([*jaxpr.constvars, *jaxpr.invars], [*map(np.asarray, closed.consts), *inputs], strict=True)
    )

    def read(atom: Any) -> Value:
        dtype = atom.aval.dtype
        return np.asarray(atom.val, dtype) if isinstance(atom, core.Literal) else known[atom]

    for equation in jaxpr.eqns:
        operands, settings = list(map(read, equation.invars)), equation.params
        if equation.primitive.name == "platform_index":
            results: Any = [np.int32(settings["platforms"].index(None))]  # the branch for any hardware
        elif equation.primitive.name == "cond":
            results = _translate(graph, settings["branches"][int(operands[0])], operands[1:])
        elif equation.primitive.name in ("jit", "custom_jvp_call"):
            results = _translate(graph, settings.get("jaxpr") or settings["call_jaxpr"], operands)
        elif _is_constant(equation, operands):
            results = equation.primitive.bind(*operands, **settings)
            results = map(np.asarray, results if equation.primitive.multiple_results else [results])
        else:
            results = _apply(graph, equation, *operands)
            results = results if equation.primitive.multiple_results else [results]
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _is_constant(equation: Any, operands: Sequence[Value]) -> bool:
    sizes = [size for output in equation.outvars for size in output.aval.shape]
    return not any(isinstance(value, str) for value in operands) and all(size % BATCH for size in sizes)


def _apply(graph: Graph, equation: Any, first: Value, *rest: Value) -> Any:
    add, settings, output = graph.add, equation.params, equation.outvars[0].aval
    given = equation.invars[0].aval
    match name := equation.primitive.name:
        case _ if name in _ALIKE:
            return add(_ALIKE[name], first, *rest)
        case _ if name in _REDUCTIONS:
            return add(_REDUCTIONS[name], first, settings["axes"], keepdims=0, noop_with_empty_axes=1)
        case "rsqrt":
            return add("Reciprocal", add("Sqrt", first))
        case "square" | "integer_pow":
            return add("Pow", first, np.float32(settings.get("y", 2)))
        case "select_n":
            return add("Where", first, *reversed(rest))
        case "convert_element_type":
            return graph.cast(graph.cast(first, output.dtype), held_as(output.dtype))
        case "reshape" | "squeeze":
            return graph.reshape(first, output.shape)
        case "transpose":
            return add("Transpose", first, perm=settings["permutation"])
        case "concatenate":
            return add("Concat", first, *rest, axis=settings["dimension"])
        case "tile":
            return add("Tile", first, graph.sizes(settings["reps"]))
        case "broadcast_in_dim":
            sizes = dict(zip(settings["broadcast_dimensions"], given.shape, strict=True))
            spread = graph.reshape(first, [sizes.get(axis, 1) for axis in range(output.ndim)])
            return add("Expand", spread, graph.sizes(output.shape))
        case "slice":
            axes, steps = list(range(output.ndim)), settings["strides"] or [1] * output.ndim
            return add("Slice", first, settings["start_indices"], settings["limit_indices"], axes, steps)
        case "unstack":
            return [
                add("Gather", first, np.int64(at), axis=settings["axis"])
                for at in range(len(equation.outvars))
            ]
        case "pad" if not any(between for *_, between in settings["padding_config"]):
            before, after, _ = zip(*settings["padding_config"], strict=True)
            return add("Pad", first, before + after, *rest)
        case "cumsum":
            return add("CumSum", first, np.int64(settings["axis"]), reverse=int(settings["reverse"]))
        case "dot_general":
            return _product(graph, equation, first, *rest)
        case "conv_general_dilated" if settings["dimension_numbers"] == (
            (0, 3, 1, 2),
            (3, 2, 0, 1),
            (0, 3, 1, 2),
        ):
            kernel = np.transpose(rest[0], (3, 2, 0, 1))
            return _windows(
                graph, "Conv", settings["padding"], first, kernel, strides=settings["window_strides"]
            )
        case "reduce_window_max":
            window, strides = settings["window_dimensions"][1:3], settings["window_strides"][1:3]
            return _windows(
                graph, "MaxPool", settings["padding"][1:3], first, kernel_shape=window, strides=strides
            )
    raise FacejaxError(f"This model uses the operation {name}, which the ONNX export does not have.")


def _windows(graph: Graph, operator: str, padding: Any, maps: Value, *rest: Value, **attributes: Any) -> str:
    before, after = zip(*padding, strict=True)
    maps = graph.add("Transpose", maps, perm=_CHANNELS_FIRST)
    return graph.add(
        "Transpose", graph.add(operator, maps, *rest, pads=before + after, **attributes), perm=_CHANNELS_LAST
    )


def _product(graph: Graph, equation: Any, *operands: Value) -> str:
    factors = []
    for side, (value, atom) in enumerate(zip(operands, equation.invars, strict=True)):
        summed, batched = (list(axes[side]) for axes in equation.params["dimension_numbers"])
        free = [axis for axis in range(atom.aval.ndim) if axis not in summed + batched]
        groups = [[axis] for axis in batched] + ([summed, free] if side else [free, summed])
        value = graph.add("Transpose", value, perm=functools.reduce(list.__add__, groups))
        factors.append(
            graph.reshape(value, [math.prod(atom.aval.shape[axis] for axis in axes) for axes in groups])
        )
    return graph.reshape(graph.add("MatMul", *factors), equation.outvars[0].aval.shape)
