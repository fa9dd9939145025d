"""Layers as machine code for a CPU, through Numba. They start without JAX, and take maps of any size."""
