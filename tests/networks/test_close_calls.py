import numpy as np
import pytest
from scipy.special import softmax

from facejax.data.schema import Attribute
from facejax.networks.close_calls import close_calls, measure_margins

SCHEMA = (Attribute("view", ("front", "left", "right")), Attribute("hat", ("no", "yes")))


def scores(logits):
    return np.hstack([softmax(logits[:, :3], axis=1), softmax(logits[:, 3:], axis=1)])


def set_hardware(monkeypatch, levels, has_integer_kernels=True):
    module = "facejax.networks.close_calls"
    monkeypatch.setattr(f"{module}.get_activation_levels", lambda: levels)
    monkeypatch.setattr(f"{module}.has_integer_kernels", lambda: has_integer_kernels)
    monkeypatch.setattr(f"{module}.has_accelerator", lambda: False)


def test_margins_from_a_few_photos_catch_nearly_every_swap_and_few_other_photos(monkeypatch):
    set_hardware(monkeypatch, 255)
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 2, (20_000, 5))
    rounded = logits + generator.normal(0, [0.1, 0.1, 0.1, 0.02, 0.02], logits.shape)
    margins = measure_margins(SCHEMA, scores(rounded[:256]), scores(logits[:256]))
    assert margins == pytest.approx([0.2 * 2**0.5, 0.04 * 2**0.5], rel=0.15)
    swapped = np.flatnonzero(rounded[:, :3].argmax(axis=1) != logits[:, :3].argmax(axis=1))
    close = close_calls(SCHEMA, scores(rounded), margins)
    assert np.isin(swapped, close).mean() > 0.95
    assert len(close) < 0.2 * len(logits)


@pytest.mark.parametrize(("levels", "expected"), [(510, [0]), (255, [0, 1])])
def test_margins_scale_with_the_quantization_step_of_the_predicting_cpu(monkeypatch, levels, expected):
    exact = np.array([[9, 0, 0, 0, lead] for lead in (0.15, 0.3, 0.5)])
    set_hardware(monkeypatch, 510)
    margins = measure_margins(SCHEMA, scores(exact + np.array([0, 0, 0, 0, 0.1])), scores(exact))
    assert margins == pytest.approx([0, 0.4])
    set_hardware(monkeypatch, levels)
    assert close_calls(SCHEMA, scores(exact), margins).tolist() == expected


@pytest.mark.parametrize(("has_integer_kernels", "expected"), [(True, [0, 1]), (False, [])])
def test_a_run_fitted_without_integer_kernels_predicts_in_float32(monkeypatch, has_integer_kernels, expected):
    set_hardware(monkeypatch, 255, has_integer_kernels)
    assert close_calls(SCHEMA, scores(np.array([[9, 0, 0, 0, 9]] * 2)), [0, 0]).tolist() == expected
