import cv2
import jax
import numpy as np

from facejax.detector import modules, orientation, pointer
from facejax.detector.backend import run_yunet
from facejax.detector.shipped import weights


def test_the_flax_modules_compute_what_the_kernels_do(portrait):
    images = np.stack([portrait[40:136, 160:288], portrait[300:396, :128]])
    flax = jax.jit(modules.YuNet().apply)({"params": weights("yunet")}, images)
    np.testing.assert_allclose(run_yunet(images), flax, atol=1e-3)
    grey = cv2.resize(portrait[70:170, 175:275, 1], (pointer.SIZE,) * 2)[None]
    flax = jax.jit(modules.Pointer().apply)({"params": weights("pointer")}, grey)
    np.testing.assert_allclose(pointer.run(grey), flax, atol=1e-3)
    crops = cv2.resize(grey[0], (orientation.INPUT_SIZE,) * 2)[None]
    flax = jax.jit(modules.OrientationClassifier().apply)({"params": weights("orientation")}, crops)
    np.testing.assert_allclose(orientation.compute_logits(crops), flax, atol=1e-3)
