"""How a grid of cells divides a map, for the kernels and for JAX alike."""

import numpy as np


def cell_weights(length: int, grid: int) -> np.ndarray:
    """[grid, length]: the share of each cell that each position covers."""
    return np.kron(np.eye(grid), np.ones(length)) @ np.kron(np.eye(length), np.ones((grid, 1))) / length
