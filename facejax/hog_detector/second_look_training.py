"""The second look learns from many altered copies of the faces, and of the scan's mistakes."""

import itertools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from facejax.hog_detector import altering, windows
from facejax.hog_detector.detector import HogDetector
from facejax.hog_detector.scanning import CONTEXT, Pyramid, scan
from facejax.hog_detector.second_look import CELL_SIZE, SecondLook, kernel_shapes, wired
from facejax.media.files import map_in_threads

logger = logging.getLogger(__name__)

Layers = list[tuple[jax.Array, jax.Array]]

_COPIES, _MOST_FACES = 8, 100_000  # altered copies of each crop, and of all: a gigabyte with the negatives
_MISTAKES_PER_FACE, _FACES_PER_PART = 2, 8
_SCENE_SCALES = Pyramid(smallest_face=36, scales_per_octave=3, scales=())
_MISTAKE_SCORE = -1.1  # or more
_MOST_VIEWS, _MOST_PER_LEVEL = 30, 100  # of one scene, and the mistakes at one scale of it
_CHUNK, _BATCH, _PASSES = 64, 128, 4
_RATE, _DECAY = 4e-3, 0.2
_SPREAD = 50  # of the features, in bytes


def fit_second_look(
    crops: np.ndarray,
    scenes: Sequence[np.ndarray],
    detector: HogDetector,
    templates: int,
    generator: np.random.Generator,
) -> SecondLook:
    faces = min(_COPIES * len(crops), _MOST_FACES)
    mistakes = _mistakes(scenes, detector, _MISTAKES_PER_FACE * faces, generator)
    logger.info("The second look learns from %d of the scan's mistakes.", len(mistakes))
    sources = [
        (crops, faces, altering.face),
        (mistakes, _MISTAKES_PER_FACE * faces if len(mistakes) else 0, altering.mistake),
        # Scenes without faces have no skin or hair, so these stand in.
        (crops, faces // _FACES_PER_PART, altering.part_of_face),
        (crops, faces // _FACES_PER_PART, altering.upturned_face),
    ]
    features = _described(sources, generator)
    return fit_network(features, np.arange(len(features)) < faces, templates, generator)


def _mistakes(
    scenes: Sequence[np.ndarray], detector: HogDetector, enough: int, generator: np.random.Generator
) -> np.ndarray:
    """As bare as the crops, so that both get their surroundings in the same way, and neither by its kind."""
    inside = slice(CONTEXT * CELL_SIZE, -CONTEXT * CELL_SIZE)

    def search(job: tuple[np.ndarray, np.random.Generator]) -> list[np.ndarray]:
        found: list[np.ndarray] = []
        for level in _SCENE_SCALES.levels(altering.scene(*job)):
            least = _MISTAKE_SCORE - detector.bias
            corners, responses = scan(level, detector.template, detector.cell_size, least, peaks=True)
            best = corners[np.argsort(-responses, kind="stable")[:_MOST_PER_LEVEL]]
            found.extend(windows.cut(level, best, CELL_SIZE)[:, inside, inside])
        return found

    views = [scenes[row] for _ in range(_MOST_VIEWS) for row in generator.permutation(len(scenes))]
    found = map_in_threads(search, zip(views, generator.spawn(len(views)), strict=True))
    return np.array(list(itertools.islice(itertools.chain.from_iterable(found), enough)))


def _described(
    sources: Sequence[tuple[np.ndarray, int, Callable[..., np.ndarray]]], generator: np.random.Generator
) -> np.ndarray:
    """For each source of crops, a count and a way to alter them: the features of so many, in bytes."""
    jobs = [
        (crops[row], alter)
        for crops, count, alter in sources
        for row in np.resize(generator.permutation(len(crops)), count)
    ]
    features = np.empty((len(jobs), 10, 10, 31), np.uint8)

    def describe(chunk: tuple[int, np.random.Generator]) -> None:
        rows, own = slice(chunk[0], chunk[0] + _CHUNK), chunk[1]
        patches = np.array([alter(crop, windows.patch_side(CELL_SIZE), own) for crop, alter in jobs[rows]])
        features[rows] = windows.in_bytes(windows.features(patches, CELL_SIZE))

    starts = range(0, len(jobs), _CHUNK)
    list(map_in_threads(describe, zip(starts, generator.spawn(len(starts)), strict=True)))
    return features


def log_odds(layers: Layers, maps: jax.Array) -> jax.Array:
    def convolve(layer: int, maps: jax.Array, relu: bool) -> jax.Array:
        kernel, bias = layers[layer]
        if len(kernel) == maps.shape[1]:  # as a product, which is quicker
            maps = jnp.tensordot(maps, kernel, 3)[:, None, None] + bias
        else:
            names = ("NHWC", "HWIO", "NHWC")
            maps = jax.lax.conv_general_dilated(maps, kernel, (1, 1), "VALID", dimension_numbers=names) + bias
        return jax.nn.relu(maps) if relu else maps

    return wired(convolve, lambda own: own.reshape(len(own), 4, 2, 4, 2, -1).max(axis=(2, 4)), maps).ravel()


def fit_network(
    features: np.ndarray, is_face: np.ndarray, templates: int, generator: np.random.Generator
) -> SecondLook:
    """Logistic loss, on features in bytes."""
    mean = features[:: 1 + len(features) // 5000].mean(axis=(0, 1, 2)).astype(np.float32)
    layers: Any = [
        (generator.normal(0, np.prod(shape[:3]) ** -0.5, shape).astype("f"), np.zeros(shape[3], "f"))
        for shape in kernel_shapes(templates)
    ]
    steps = max(_PASSES * len(features) // _BATCH, 50)
    optimiser = optax.adamw(optax.cosine_onecycle_schedule(steps, _RATE, 0.1), weight_decay=_DECAY)

    @jax.jit
    def step(layers: Layers, state: Any, batch: jax.Array, labels: jax.Array) -> tuple[Any, Any]:
        def loss(layers: Layers) -> jax.Array:
            return optax.sigmoid_binary_cross_entropy(
                log_odds(layers, (batch - mean) / _SPREAD), labels
            ).mean()

        updates, state = optimiser.update(jax.grad(loss)(layers), state, layers)
        return optax.apply_updates(layers, updates), state

    state = jax.jit(optimiser.init)(layers)
    order = np.concatenate([generator.permutation(len(features)) for _ in range(_PASSES)])
    for rows in np.resize(order, (steps, _BATCH)):
        layers, state = step(layers, state, features[rows], is_face[rows])
    kernels, biases = ([np.array(array) for array in arrays] for arrays in zip(*layers, strict=True))
    # The first layer takes in the scaling, so that it reads plain HOG values.
    biases[0] -= mean @ kernels[0].sum(axis=(0, 1)) / _SPREAD
    kernels[0] /= _SPREAD * windows.FEATURE_UNIT
    return SecondLook(kernels, biases)
