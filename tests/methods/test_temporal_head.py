import numpy as np
from sklearn.linear_model import Ridge

from facejax.data.schema import MISSING, Attribute
from facejax.methods.temporal_head import fit_head, solve_ridge

SCHEMA = (Attribute("told", ("a", "b", "c")), Attribute("untold", ("no", "yes")))
FOLDS = np.arange(400) % 4


def problem():
    """Features that tell the first attribute, which some clips lack, and not the second."""
    generator = np.random.default_rng(0)
    features = generator.normal(size=(400, 30))
    labels = np.stack([features[:, :3].argmax(axis=1), generator.integers(2, size=400)], axis=1)
    labels[::7, 0] = MISSING
    return features, labels


def test_the_ridge_is_scikit_learns_and_is_not_trusted_where_it_fails():
    features, labels = problem()
    features = features / 100 + 0.05
    coefficients, bias, trust = solve_ridge(features @ features.T, SCHEMA, labels, FOLDS)
    answers = features @ features.T @ coefficients + bias
    known = labels[:, 0] != MISSING
    expected = Ridge(0.3).fit(features[known], np.eye(3)[labels[known, 0]]).predict(features)
    np.testing.assert_allclose(answers[:, :3], expected, atol=1e-4)
    assert trust[:3].min() > 0.9 and trust[3:].max() < 0.3


def test_a_streams_units_and_origin_do_not_matter():
    features, labels = problem()

    def answers(values):
        parts = {"landmarks": values, "embedding": features[:, 3:]}
        head = fit_head(parts, {}, lambda _: {}, SCHEMA, labels, FOLDS)
        return np.stack([head({name: part[row] for name, part in parts.items()}, {}) for row in range(50)])

    plain = answers(features[:, :3])
    np.testing.assert_allclose(answers(1000 * features[:, :3] + 5000), plain, atol=1e-3)
    assert (plain[:, :3].argmax(axis=1) == features[:50, :3].argmax(axis=1)).mean() > 0.85
