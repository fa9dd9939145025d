"""Training batches: gathered on the accelerators if the data fits there, or else streamed from each host."""

import contextlib
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from facejax.data.examples import Rows
from facejax.data.schema import MISSING
from facejax.runtime import devices, hosts
from facejax.training.step import Batch

BatchSource = Callable[[range], contextlib.AbstractContextManager[Iterator[Batch]]]  # of a range of steps

_DATASET_MEMORY_FRACTION = 0.25  # of an accelerator; loading briefly takes twice as much
_LOAD_CHUNK_SIZE = 1024


def batch_rows(rows: Rows, size: int, step: int, seed: int) -> Rows:
    """The step alone fixes its batch, so resuming needs no data position. A batch may span two epochs."""
    epochs, positions = np.divmod(np.arange(step * size, (step + 1) * size), len(rows))
    orders = {epoch: np.random.default_rng([seed, epoch]).permutation(rows) for epoch in set(epochs.tolist())}
    return np.array(
        [orders[epoch][position] for epoch, position in zip(epochs.tolist(), positions, strict=True)]
    )


def create_host_source(read: Callable[[Rows], Batch], rows: Rows, size: int, seed: int) -> BatchSource:
    """Each host prefetches its shard of a batch. Unlabelled repeats pad `size` to the device count."""
    import grain  # here, since a dataset on the device does not need its import time

    slots = hosts.share(np.arange(devices.divisible(size)))

    def read_batch(step: int) -> Batch:
        inputs, labels = read(batch_rows(rows, size, step, seed)[slots % size])
        return devices.shard_over_hosts((inputs, np.where(slots[:, None] < size, labels, MISSING)))

    def iterate_batches(steps: range) -> contextlib.AbstractContextManager[Iterator[Batch]]:
        dataset = grain.MapDataset.range(steps.start, steps.stop).map(read_batch)
        options = grain.ReadOptions(num_threads=2, prefetch_buffer_size=2)
        return contextlib.closing(iter(dataset.to_iter_dataset(options)))

    return iterate_batches


def fits_on_device(read: Callable[[Rows], Batch], rows: Rows) -> bool:
    """Whether every accelerator can hold all `rows`. All hosts get the same result; False on a CPU."""
    budget = _DATASET_MEMORY_FRACTION * min(hosts.gather(devices.get_accelerator_memory()))
    return budget > 0 and len(rows) * sum(array.nbytes for array in jax.tree.leaves(read(rows[:1]))) <= budget


def create_device_source(read: Callable[[Rows], Batch], rows: Rows, size: int, seed: int) -> BatchSource:
    """The batches of `create_host_source`, from inputs that are read once and replicated on every device."""
    inputs, labels = _load_dataset(read, rows)
    slots = np.arange(devices.divisible(size))

    def gather_batch(step: int) -> Batch:
        indices = batch_rows(np.arange(len(rows)), size, step, seed)[slots % size]
        batch_labels = np.where(slots[:, None] < size, labels[indices], MISSING)
        return devices.take_sharded_batch(inputs, indices), devices.shard_over_hosts(
            hosts.share(batch_labels)
        )

    return lambda steps: contextlib.nullcontext(map(gather_batch, steps))


def _load_dataset(read: Callable[[Rows], Batch], rows: Rows) -> Batch:
    """Inputs on the devices, and labels on the host. Host memory holds one chunk at a time."""
    chunks = map(read, np.split(rows, range(_LOAD_CHUNK_SIZE, len(rows), _LOAD_CHUNK_SIZE)))
    inputs, labels = zip(
        *((devices.replicate_over_hosts(inputs), labels) for inputs, labels in chunks), strict=True
    )
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *inputs), np.concatenate(labels)
