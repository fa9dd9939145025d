import contextlib
import dataclasses
import os
import re
import resource
import signal
import threading
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest

from facejax.errors import FacejaxError
from facejax.runtime import devices
from facejax.runtime.stopping import Stopped
from facejax.training import loop
from facejax.training.checkpoints import Checkpoints
from facejax.training.step import Objective


class Linear(nn.Module):
    @nn.compact
    def __call__(self, inputs, train):
        return nn.Dense(2)(inputs), None


RECIPE = loop.Recipe(
    epochs=2, batch_size=5, schedule="one_cycle", cycles=1, peak_rate=0.1, range_test_steps=4
)
STEPS = 8


@pytest.fixture(scope="module")
def task():
    generator = np.random.default_rng(0)
    inputs = generator.standard_normal((20, 3000), np.float32)
    labels = (inputs[:, :1] > 0).astype(np.int32)
    start = {
        "params": {"Dense_0": {"kernel": np.zeros((3000, 2), np.float32), "bias": np.zeros(2, np.float32)}}
    }
    objective = Objective(Linear(), (2,), "cross_entropy", 1.0, False)
    return loop.Task(
        "", objective, start, np.arange(20), lambda rows: ((inputs[rows],), labels[rows]), None, False
    )


def train(task, folder, monkeypatch, before_step=lambda number: None):
    """What was trained, and in how many steps."""
    step, calls = loop.train_step, []

    def counted(*arguments):
        before_step(len(calls))
        calls.append(None)
        return step(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "train_step", counted)
        return loop.train(task, RECIPE, 0, folder / "checkpoints", folder / "events"), len(calls)


@pytest.fixture(scope="module")
def whole(task, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return loop.train(task, RECIPE, 0, folder / "checkpoints", folder / "events")


def assert_same(found, expected):
    jax.tree.map(np.testing.assert_array_equal, dataclasses.asdict(found), dataclasses.asdict(expected))


class NoisyLinear(nn.Module):
    @nn.compact
    def __call__(self, inputs, train):
        return nn.Dense(2)(jax.random.normal(self.make_rng("augmentation"), inputs.shape)), None


def test_the_seed_selects_the_augmentation(task, tmp_path):
    # Every batch is identical, so only the augmentation key can change the result.
    noisy_task = dataclasses.replace(
        task,
        objective=dataclasses.replace(task.objective, module=NoisyLinear()),
        batch=lambda rows: task.batch(np.arange(len(rows))),
    )

    def train_kernel(seed, name):
        result = loop.train(noisy_task, RECIPE, seed, tmp_path / name / "checkpoints", tmp_path / "events")
        return result.variables["params"]["Dense_0"]["kernel"]

    first = train_kernel(1, "first")
    np.testing.assert_array_equal(train_kernel(1, "repeat"), first)
    assert not np.allclose(train_kernel(2, "other"), first)


def test_sigterm_saves_in_the_middle_of_an_epoch(task, whole, tmp_path, monkeypatch):
    with pytest.raises(Stopped):
        train(
            task, tmp_path, monkeypatch, lambda number: number == 4 and os.kill(os.getpid(), signal.SIGTERM)
        )
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["6"]
    resumed, steps = train(task, tmp_path, monkeypatch)
    assert steps == STEPS - 6
    assert_same(resumed, whole)


def test_checkpoints_are_also_made_by_time(task, whole, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEJAX_CHECKPOINT_SECONDS", "0")
    with pytest.raises(ZeroDivisionError):
        train(task, tmp_path, monkeypatch, lambda number: 1 / (number - 2))
    monkeypatch.delenv("FACEJAX_CHECKPOINT_SECONDS")
    resumed, steps = train(task, tmp_path, monkeypatch)
    assert steps == STEPS - 2
    assert_same(resumed, whole)


def test_a_checkpoint_that_cannot_be_written_leaves_the_last_one_good(task, whole, tmp_path, monkeypatch):
    with pytest.raises(ZeroDivisionError):
        train(task, tmp_path, monkeypatch, lambda number: 1 / (number - 5))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.raises(FacejaxError, match=r"Cannot save a checkpoint in .*: File too large\. Put"):
            # The kernel refuses writes from here on, as it would on a full disk.
            train(
                task,
                tmp_path,
                monkeypatch,
                lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, limits[1])),
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    resumed, steps = train(task, tmp_path, monkeypatch)
    assert steps == STEPS - 4
    assert_same(resumed, whole)


def test_a_batch_padded_for_other_devices_goes_on_alike(task, whole, tmp_path, monkeypatch):
    with pytest.raises(ZeroDivisionError):
        train(task, tmp_path, monkeypatch, lambda number: 1 / (number - 5))
    monkeypatch.setattr(devices, "divisible", lambda _: 12)
    resumed, steps = train(task, tmp_path, monkeypatch)
    assert steps == STEPS - 4
    np.testing.assert_allclose(resumed.curves["train/loss"], whole.curves["train/loss"], atol=1e-5)
    jax.tree.map(
        lambda *pair: np.testing.assert_allclose(*pair, atol=1e-4), resumed.variables, whole.variables
    )


@pytest.mark.parametrize(
    ("memory", "augments_on_host", "padded_size", "expected_row_count"),
    [(10**7, False, 5, 21), (10**7, False, 12, 21), (10**5, False, 5, 41), (10**7, True, 5, 40)],
)
def test_a_dataset_that_fits_on_the_device_is_read_once_and_gives_the_same_weights(
    task, whole, tmp_path, monkeypatch, memory, augments_on_host, padded_size, expected_row_count
):
    monkeypatch.setattr(devices, "get_accelerator_memory", lambda: memory)
    monkeypatch.setattr(devices, "divisible", lambda _: padded_size)
    monkeypatch.setattr("facejax.training.batches._LOAD_CHUNK_SIZE", 8)
    read_rows = []

    def read_batch(rows):
        read_rows.extend(rows)
        return task.batch(rows - 100)

    counted_task = dataclasses.replace(
        task, rows=task.rows + 100, batch=read_batch, augments_on_host=augments_on_host
    )
    result, _ = train(counted_task, tmp_path, monkeypatch)
    assert len(read_rows) == expected_row_count  # one more row is read to measure its size
    jax.tree.map(
        lambda *pair: np.testing.assert_allclose(*pair, atol=1e-4), result.variables, whole.variables
    )


def test_a_slow_write_does_not_block_and_the_newest_checkpoint_is_kept(tmp_path, monkeypatch):
    write_checkpoint, written_steps = Checkpoints._write_checkpoint, []
    started, released = threading.Event(), threading.Event()

    def write_slowly(self, step, tree):
        started.set()
        assert released.wait(60)
        written_steps.append(step)
        write_checkpoint(self, step, tree)

    monkeypatch.setattr(Checkpoints, "_write_checkpoint", write_slowly)
    with contextlib.closing(Checkpoints(tmp_path)) as checkpoints:
        for step in (1, 2, 3):
            checkpoints.save(step, {"value": jax.numpy.full(2, step)})
            assert started.wait(60)
        released.set()
    assert written_steps == [1, 3]
    with contextlib.closing(Checkpoints(tmp_path)) as checkpoints:
        step, tree = checkpoints.restore({"value": np.zeros(2, np.int32)})
    assert (step, tree["value"].tolist()) == (3, [3, 3])


def test_the_manuals_lines_read_the_weights(task, whole, tmp_path, monkeypatch):
    train(task, tmp_path / "runs/a", monkeypatch)
    manual = (Path(__file__).parents[2] / "docs/clusters.md").read_text()
    [lines] = [block for block in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "orbax" in block]
    assert "facejax" not in lines
    monkeypatch.chdir(tmp_path)
    exec(lines, names := {})
    jax.tree.map(np.testing.assert_array_equal, names["weights"], whole.variables)
