"""The shipped weights."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from facejax.runtime.storage import nested


def weights_file(name: str) -> Path:
    return Path(__file__).parent / "weights" / f"{name}.safetensors"


def weights(name: str) -> dict[str, Any]:
    """As Flax parameters, in float32."""
    return nested({path: array.astype(np.float32) for path, array in load_file(weights_file(name)).items()})
