"""What a method module provides. `config.method.name` is the module's name in this package."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from ml_collections import ConfigDict

from facejax.data.examples import Examples, Rows
from facejax.data.protocols import Fold
from facejax.data.schema import Schema
from facejax.exhibits import Exhibit


class Model(Protocol):
    """A model of photos may also have these; `inspection` has general ones for a model that does not.

    `read(images)`: the scores, and [images, values] summaries by which unfamiliar inputs are found.
    `activation_maps(images)`: [images, attributes, rows, columns] evidence for each winning class.
    """

    def scores(self, inputs: Any, /) -> np.ndarray:
        """[inputs, labels] scores in [0, 1], laid out by `schema.columns`, for any number of inputs.

        They are an array of prepared images or, where `input.rate` is above 0, a list of `Clip`.
        """

    def save(self, folder: Path) -> None:
        """Writes all that `load` needs, without pickle, into an empty folder."""


@dataclasses.dataclass(frozen=True)
class Job:
    """What a method is given once for all folds."""

    config: ConfigDict
    examples: Examples
    folds: Sequence[Fold]  # every fit to come, so that a method can refuse before it starts
    # Keeps a JSON value under a name, and gives back the one that the run's first attempt kept.
    remember: Callable[[str, Any], Any]


class Learner(Protocol):
    """Holds what folds can share, which is only what no label or other photo has shaped.

    It may also have these, of its last fit:

    `held_out()`: fitted rows, and their scores from fits without their people, to calibrate on. None says
    that the model was not fitted on the validation rows, which then serve. Without it, the run refits.
    `summaries(rows)`: those of `Model.read`, from cached work. It is needed if the model has `read`.
    `framing_crop`: the central fraction of an input that it reads for a label that framing predicts.

    Each fold has its own bins for a number, and so a new learner. Where that is dear to make,
    `relabelled(job)` gives one for the same photos with other labels.
    """

    def fit(self, train: Rows, validation: Rows, folder: Path) -> Model:
        """Fits one fold. A method with nothing to choose fits on both sets; `validation` may be empty.

        `folder` does not have to exist; checkpoints and TensorBoard events go there and outlive a kill.
        """

    def scores(self, model: Any, rows: Rows) -> np.ndarray:
        """What `model.scores` gives for these examples' images, from cached work where there is some."""

    def exhibits(self, model: Any) -> Sequence[Exhibit]:
        """What the report shows of the model that the run keeps, which is the last one fitted."""


class Method(Protocol):
    """A method that builds on finished runs also has `earlier_runs(config) -> list[Path]`.

    The people those runs were fitted on are then left out of its score.
    A method that takes clips, and needs `input.rate` above 0, has `TAKES_CLIPS = True`.
    """

    def learner(self, job: Job) -> Learner:
        """Raises `FacejaxError`, naming a method that can, if this one cannot fit the job."""

    def load(self, folder: Path, schema: Schema) -> Model:
        """Reads what `Model.save` wrote, and runs no code from it."""
