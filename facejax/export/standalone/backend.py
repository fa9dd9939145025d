"""Runs the detector's networks from ONNX files with OpenCV. In an export, this is `detector/backend.py`."""

import functools
import threading
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

_lock = threading.Lock()  # a `cv2.dnn.Net` holds its inputs and activations


@functools.cache
def _load_network(name: str) -> cv2.dnn.Net:
    # From a buffer, since OpenCV cannot open a non-ASCII path on every platform.
    return cv2.dnn.readNetFromONNX(np.fromfile(Path(__file__).with_name(f"{name}.onnx"), np.uint8))


def _run_network(name: str, inputs: np.ndarray) -> np.ndarray:
    with _lock:
        network = _load_network(name)
        network.setInput(np.ascontiguousarray(inputs.transpose(0, 3, 1, 2), np.float32))
        return network.forward().copy()


def run_yunet(images: np.ndarray) -> np.ndarray:
    """RGB uint8 [images, height, width, 3] to [images, cells, 16]."""
    return _run_network("yunet", images)


def run_convnet(name: str, convolutions: Sequence[tuple[int, int]], inputs: np.ndarray) -> np.ndarray:
    """Float32 [inputs, size, size, channels] to [inputs, outputs]. The ONNX file has the `convolutions`."""
    return _run_network(name, inputs)[:, :, 0, 0]
