"""Made-up predictions and runs for the evaluation and report tests."""

import numpy as np

from facejax.data.examples import Examples
from facejax.data.schema import MISSING, Attribute, columns, one_hot
from facejax.evaluation.estimates import all_estimates
from facejax.evaluation.metrics import summarise
from facejax.evaluation.predictions import Predictions
from facejax.faces.preparation import Preparation

SCHEMA = (
    Attribute("smile", ("no", "yes")),
    Attribute("view", ("front", "left", "right")),
    Attribute("hair", ("black", "blond", "brown", "grey")),
)


def wide_schema(attributes, classes):
    names = tuple(f"class {index}" for index in range(classes))
    return tuple(Attribute(f"attribute {index}", names) for index in range(attributes))


def noisy(schema=SCHEMA, people=20, photos=5, skill=2.0, seed=0, missing=0.0, thresholded=False):
    """The truth depends on the sizes alone, so two seeds are two methods on one test set."""
    count, fixed = people * photos, np.random.default_rng(1234)
    truth = np.stack([fixed.integers(len(item.classes), size=count) for item in schema], axis=1)
    hot = one_hot(schema, truth)
    odds = np.exp(skill * hot + np.random.default_rng(seed).normal(size=hot.shape))
    scores = np.hstack([odds[:, part] / odds[:, part].sum(1, keepdims=True) for part in columns(schema)])
    scores = scores.astype(np.float32)
    return Predictions(
        schema=schema,
        paths=np.array([f"photos/{index}.jpg" for index in range(count)]),
        subjects=np.array([f"{index % people:03}" for index in range(count)]),
        digests=np.array([f"digest{index}" for index in range(count)]),
        units=np.arange(count) % people,
        folds=np.zeros(count, int),
        truth=np.where(fixed.random(truth.shape) < missing, MISSING, truth),
        values=np.full(truth.shape, np.nan),
        majority=np.zeros_like(truth),
        scores=scores,
        probabilities=scores,
        estimates=all_estimates(schema, scores),
        thresholded=thresholded,
    )


def run_summary(predictions, title="RN-MT", separates_subjects=True, cautions=(), **data):
    return summarise(predictions) | {
        "title": title,
        "data": {"title": "Portraits", "layout": "label_table", "rendered": False, "credit": ""}
        | {"examples": 500, "subjects": 100, **data},
        "protocol": {
            "name": "holdout",
            "description": "A fifth of the people were held out.",
            "folds": 1,
            "separates_subjects": separates_subjects,
        },
        "cautions": list(cautions),
        "seconds": {"data": 1.5, "training": 21.0, "prediction": 2.5},
    }


def examples_of(predictions, skipped=None):
    """A dataset of just these photos, each a flat grey whose level is its position."""
    return Examples(
        preparation=Preparation(),
        folder=None,
        faces=None,
        as_framed=None,
        title="Portraits",
        layout="label_table",
        rendered=False,
        credit="",
        schema=predictions.schema,
        paths=predictions.paths,
        subjects=predictions.subjects,
        splits=np.full(len(predictions.paths), ""),
        digests=predictions.digests,
        labels=predictions.truth,
        slices={},
        skipped=skipped or {},
        fingerprint="",
        image_fingerprint="",
        images=lambda rows: np.ones((1, 16, 16, 3), np.uint8) * rows.astype(np.uint8)[:, None, None, None],
        clips=None,
    )
