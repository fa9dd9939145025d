"""A network for inputs of one shape, as a list of steps that a single call runs without the GIL.

Layer by layer from Python, threads would spend as long waiting for each other as a small network takes.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np

from facejax.kernels.compiling import cached, kernels
from facejax.kernels.vectors import call_address

OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

_MAPS = ("source", "target", "shortcut", "gains", "scratch")  # counted from the start of the memory
_CONSTANTS = ("code", "weights", "scales", "bias", "places")  # addresses
_SOURCE_SHAPE, _TARGET_SHAPE = ("count", "height", "width", "channels"), ("rows", "columns", "features")
_WHOLE = (*_MAPS, *_CONSTANTS, *_SOURCE_SHAPE, *_TARGET_SHAPE, "size", "stride", "margin")
STEP = np.dtype([(name, np.int64) for name in _WHOLE] + [("floor", np.float64)])  # -1 where it is not given

# Once it has freed a block this large, glibc reuses smaller ones, and spares each call the page faults.
np.empty(31 * 2**20, np.uint8)


def empty(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Starting on a cache line, since a vector that lies across two is slow."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


def loop(function: Callable[[Any, int], None]) -> Callable[[], int]:
    """Makes a step's code into a function that gives its address."""
    signature = numba.void(numba.from_dtype(STEP), numba.int64)
    compiled = cached(function, numba.cfunc(signature, cache=True, **OPTIONS))
    return lambda: compiled().address


@kernels(no_cfunc_wrapper=True, **OPTIONS)
def _run(steps: np.ndarray, memory: np.ndarray) -> None:
    for index in range(len(steps)):
        call_address(steps[index].code, steps[index], np.int64(memory.ctypes.data))


@dataclasses.dataclass(frozen=True, eq=False)
class Maps:
    """Stands for an array of 32-bit values while a network's steps are listed."""

    shape: tuple[int, ...]
    steps: list[dict[str, Any]]

    def then(self, code: Callable[[], int], shape: tuple[int, ...], **fields: Any) -> Maps:
        """The result of one more step. `fields` are those of `STEP`: maps, arrays and numbers."""
        if min(shape) < 1:  # the next step would read beside them
            raise ValueError("the input is too small for the network")
        target = Maps(shape, self.steps)
        sizes = dict(zip(_SOURCE_SHAPE + _TARGET_SHAPE, self.shape + shape[1:], strict=True))
        given = {name: value for name, value in fields.items() if value is not None}
        self.steps.append({"code": code(), "source": self, "target": target, **sizes, **given})
        return target

    @functools.cached_property
    def bytes(self) -> int:
        return (4 * math.prod(self.shape) + 63) // 64 * 64


class Program:
    """Call it on an array of that shape, from any thread."""

    def __init__(self, network: Callable[[Maps], Mapping[str, Maps]], shape: tuple[int, ...]) -> None:
        self._inputs = Maps(shape, [])  # its steps keep the weights alive
        self._outputs, steps = network(self._inputs), self._inputs.steps
        self._starts = _places_in_memory([{"": self._inputs}, *steps, self._outputs])
        self._size = max(start + maps.bytes for maps, start in self._starts.items())

        def number(value: Any) -> float:
            if isinstance(value, Maps):
                return self._starts[value]
            return value.ctypes.data if isinstance(value, np.ndarray) else value

        names = STEP.names or ()
        self._steps = np.array([tuple(number(step.get(name, -1)) for name in names) for step in steps], STEP)

    def __call__(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        memory = empty((self._size,), np.uint8)

        def array(maps: Maps) -> np.ndarray:
            return np.ndarray(maps.shape, np.float32, memory, self._starts[maps])

        array(self._inputs)[:] = inputs
        _run(self._steps, memory)
        return {name: array(maps).copy() for name, maps in self._outputs.items()}


def _places_in_memory(steps: list[Mapping[str, Any]]) -> dict[Maps, int]:
    """Each of the maps takes the first gap among those still needed, so that memory stays in the cache."""
    used = [[value for value in step.values() if isinstance(value, Maps)] for step in steps]
    last = {maps: index for index, own in enumerate(used) for maps in own}
    starts: dict[Maps, int] = {}
    needed: list[Maps] = []
    for index, own in enumerate(used):
        for maps in (maps for maps in own if maps not in starts):
            needed, start = (
                sorted((other for other in needed if last[other] >= index), key=starts.__getitem__),
                0,
            )
            for other in needed:
                if start + maps.bytes > starts[other]:
                    start = max(start, starts[other] + other.bytes)
            starts[maps] = start
            needed.append(maps)
    return starts
