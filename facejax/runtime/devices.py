"""Running jitted functions: inference on this host's own devices, and training on those of all hosts."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from facejax.media.files import map_in_threads
from facejax.runtime import caches, hosts
from facejax.runtime.hardware import cpu_features, has_integer_kernels


def describe_hardware() -> dict[str, Any]:
    """What a run's choices depend on. `precisions` are those worth using here, the quickest first."""
    platform = jax.default_backend()
    if platform == "cpu":
        precisions = ["int8"] * has_integer_kernels() + ["bfloat16"] * ("avx512bf16" in cpu_features())
    else:
        precisions = ["bfloat16"]
    return {"platform": platform, "devices": jax.device_count(), "precisions": [*precisions, "float32"]}


def get_accelerator_memory() -> int:
    """The bytes that JAX may allocate on each of this host's accelerators; 0 on a CPU."""
    return min((device.memory_stats() or {}).get("bytes_limit", 0) for device in jax.local_devices())


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache, unless the user has put it somewhere already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(caches.get_writable_directory("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@functools.cache
def _sharding(*axes: str, own: bool) -> NamedSharding:
    chosen = jax.local_devices() if own else sorted(jax.devices(), key=lambda device: device.process_index)
    return NamedSharding(Mesh(np.array(chosen), ("batch",)), PartitionSpec(*axes))


def replicate(tree: Any) -> Any:
    return jax.device_put(tree, _sharding(own=True))


def shard(batch: Any) -> Any:
    """Spreads the leading axis of every array over this host's devices."""
    return jax.device_put(batch, _sharding("batch", own=True))


def replicate_over_hosts(tree: Any) -> Any:
    """From NumPy arrays that are the same on every host. A step may take over the result's memory."""
    return jax.tree.map(lambda array: _from_hosts(np.array(array)), tree)


def shard_over_hosts(own: Any) -> Any:
    """One batch over all devices, from each host's rows."""
    return jax.tree.map(lambda array: _from_hosts(array, "batch"), own)


@jax.jit
def take_sharded_batch(replicated: Any, indices: jax.Array) -> Any:
    """Rows `indices` of every array from `replicate_over_hosts`, sharded as by `shard_over_hosts`."""
    batch = jax.tree.map(lambda array: array[indices], replicated)
    return jax.lax.with_sharding_constraint(batch, _sharding("batch", own=False))


def get_local_replica(replicated: Any) -> Any:
    """Arrays from `replicate_over_hosts`, on one local device, so that one host can use them alone."""
    return jax.tree.map(lambda array: array.addressable_data(0), replicated)


@jax.jit
def copy_on_device(tree: Any) -> Any:
    """A copy that stays valid after `tree` is donated. It does not block."""
    return jax.tree.map(jax.numpy.copy, tree)


def _from_hosts(array: np.ndarray, *axes: str) -> jax.Array:
    return jax.make_array_from_process_local_data(_sharding(*axes, own=False), array)


def from_first_host(tree: Any) -> Any:
    """The first host's NumPy arrays, given each host's of the same shapes."""
    return tree if hosts.count() == 1 else jax.tree.map(np.array, multihost_utils.broadcast_one_to_all(tree))


def on_any_host(flags: Sequence[bool]) -> Any:
    """Whether each flag is set on some host. It does not wait for the answer: `np.asarray` does."""
    if hosts.count() == 1:
        return flags
    return _any(shard_over_hosts(np.tile(flags, (jax.local_device_count(), 1))))


@jax.jit
def _any(flags: jax.Array) -> jax.Array:
    return jax.lax.with_sharding_constraint(flags.any(axis=0), _sharding(own=False))


def divisible(batch_size: int) -> int:
    """The next size that the devices of all hosts can share evenly."""
    return -(-batch_size // jax.device_count()) * jax.device_count()


def batch_size(on_cpu: int) -> int:
    """For inference, in which an accelerator wants large batches, and a CPU those that fit its caches."""
    return jax.local_device_count() * (on_cpu if jax.default_backend() == "cpu" else 128)


def in_batches(function: Callable[[Any], Any], inputs: Any, cpu_batch_size: int) -> Any:
    """Applies a jitted function to any number of rows, above zero, in padded batches of one shape.

    One shape means one compilation, and the same answer for a row whatever its neighbours.
    """
    size = batch_size(cpu_batch_size)
    count = len(jax.tree.leaves(inputs)[0])

    def run(start: int) -> Any:
        rows = np.minimum(np.arange(start, start + size), count - 1)
        return jax.device_get(function(shard(jax.tree.map(lambda array: array[rows], inputs))))

    # Side by side, calls fill the gaps that one alone leaves on a CPU's cores.
    parts = map_in_threads(run, range(0, count, size))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[:count], *parts)
