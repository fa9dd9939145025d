from xml.etree import ElementTree

import numpy as np
import pytest

from facejax.exhibits import Curves
from facejax.report.curves import svg


def drawn(series, **more):
    return ElementTree.fromstring(f"<p>{svg(Curves('t', 'c', 'x', 'y', series, **more))}</p>")


def test_points_lie_at_the_ticks_that_name_their_values():
    picture = drawn({"loss": ([1e-4, 1e-3, 0.1], [20, 40, 30])}, log_x=True)
    ticks = {text.text: (float(text.get("x")), float(text.get("y"))) for text in picture.iter("text")}
    points = np.array([pair.split(",") for pair in picture.find(".//polyline").get("points").split()], float)
    assert points[:, 0].tolist() == [ticks[name][0] for name in ("0.0001", "0.001", "0.1")]
    assert points[:, 1] == pytest.approx([ticks[name][1] for name in ("20", "40", "30")], abs=4)
    assert points[1, 1] < points[0, 1] and np.diff(points[:, 0]) @ [2, -1] == pytest.approx(0, abs=0.3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [([], []), ([1], [0]), ([0, 1], [5, 5]), ([1, 2], [np.nan, np.inf])])
@pytest.mark.parametrize("log_x", [False, True])
def test_a_curve_with_no_extent_is_drawn_in_numbers(points, log_x):
    text = ElementTree.tostring(drawn({"a": points}, log_x=log_x), "unicode")
    assert "nan" not in text and "inf" not in text
