"""Age in years by bins, beside a ridge regression on the same features, in five folds by person.

python benchmarks/ages.py LONDON_FOLDER
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, GroupKFold

from facejax.config import load_config
from facejax.data.protocols import Protocol, make_plan
from facejax.evaluation.metrics import summarise
from facejax.features.cache import StoredFeatures
from facejax.stages.fitting import Fitter
from facejax.stages.sides import load_sides


def main(path: str) -> None:
    config = load_config("rn_mt")
    config.data.update(path=path, attributes="age")
    config.training.epochs = 0.0
    sides = load_sides(config)
    examples, plan = sides.train, make_plan(sides.train, Protocol("kfold"), config.seed)
    with tempfile.TemporaryDirectory() as folder:
        fitter = Fitter(config, sides, [plan], Path(folder))
        print("facejax:", summarise(fitter.train().predictions[0])["numbers"]["age"])

    assert examples.values is not None
    ages, rows, kernel = examples.values[:, 0], np.arange(len(examples)), 0
    for tap in fitter.learner.layout.taps:
        features = StoredFeatures(fitter.learner.encoded.stored.path, tap.name)[rows].astype(np.float32)
        features -= features.mean(axis=0)
        kernel += features @ features.T / np.square(features).sum(axis=1).mean()
    kernel, errors = np.asarray(kernel), []
    for fold in plan.folds:
        fitted, test = (own[np.isfinite(ages[own])] for own in (fold.fitted, fold.test))
        grid, mean = {"alpha": [0.01, 0.1, 1, 10]}, ages[fitted].mean()
        search = GridSearchCV(
            KernelRidge(kernel="precomputed"), grid, cv=GroupKFold(4), scoring="neg_mean_absolute_error"
        )
        search.fit(kernel[np.ix_(fitted, fitted)], ages[fitted] - mean, groups=examples.subjects[fitted])
        errors += list(np.abs(search.predict(kernel[np.ix_(test, fitted)]) + mean - ages[test]))
    print(f"Ridge regression: mean absolute error {np.mean(errors):.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
