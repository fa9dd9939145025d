"""Vectors that wait on disk during a kernel fit, since all of them together can take gigabytes."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from facejax.runtime import caches

_BLOCK_BYTES = 2**27


@dataclasses.dataclass(frozen=True)
class Spilled:
    file: IO[bytes]
    count: int
    width: int

    def gram(self) -> np.ndarray:
        gram = np.empty((self.count, self.count), np.float32)
        for these, left in self._blocks(self.count):
            for those, right in self._blocks(these.stop):
                gram[these, those] = left @ right.T
                gram[those, these] = gram[these, those].T
        return gram

    def combined(self, coefficients: np.ndarray) -> np.ndarray:
        """[width, columns]: for each column of `coefficients`, the vectors weighted by it and summed."""
        return np.asarray(sum(block.T @ coefficients[these] for these, block in self._blocks(self.count)))

    def _blocks(self, count: int) -> Iterator[tuple[slice, np.ndarray]]:
        """The first `count` vectors, some at a time."""
        size = max(1, _BLOCK_BYTES // (4 * self.width))
        for start in range(0, count, size):
            stop = min(start + size, count)
            self.file.seek(4 * self.width * start)
            content = self.file.read(4 * self.width * (stop - start))
            yield slice(start, stop), np.frombuffer(content, np.float32).reshape(-1, self.width)


@contextlib.contextmanager
def spilled(vectors: Iterable[np.ndarray]) -> Iterator[Spilled]:
    # Not in the system's temporary folder, which may be memory.
    with tempfile.TemporaryFile(dir=caches.get_cache_directory("features")) as file:
        sizes = [file.write(np.ascontiguousarray(vector, np.float32).data) for vector in vectors]
        yield Spilled(file, len(sizes), sizes[0] // 4)
