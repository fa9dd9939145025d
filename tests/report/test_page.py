import dataclasses
import html
import re
import typing

import numpy as np
import pytest

from facejax.data.schema import Attribute
from facejax.evaluation.metrics import summarise
from facejax.evaluation.slices import slice_figures
from facejax.evaluation.suspects import Suspect
from facejax.exhibits import Curves, Exhibit, Node, Pictures, Table, Tree
from facejax.report.page import Shown, write_report
from tests.evaluation.synthetic import SCHEMA, examples_of, noisy, run_summary, wide_schema

AWKWARD = '_"><script>alert(1)</script> $x_1$ $\\oops{$ 日本'


@pytest.fixture
def render(tmp_path):
    def render(predictions, summary=None, exhibits=(), config=None, pictures=None, suspects=()):
        examples, path = examples_of(predictions), tmp_path / "report.html"
        examples = dataclasses.replace(examples, images=pictures or examples.images)
        summary, rows = summary or run_summary(predictions), np.arange(len(examples))
        config = {"evaluation": {"show_faces": True, "label_check": False}} | (config or {})
        write_report(path, summary, predictions, examples, rows, Shown([], exhibits, [], suspects), config)
        return path.read_text("utf-8")

    return render


def every_exhibit(text):
    return [
        Curves("a", "b", f"axis {text}", "y", {f"{text} series": ([1e-4, 0.1], [2, np.nan])}, True, 0.01),
        Pictures("c", "d", [(f"picture {text}", np.zeros((8, 8), np.uint8))]),
        Table("e", f"caption {text}", ["header"], [[f"cell {text}"]]),
        Tree("f", "g", Node("root", [(f"edge {text}", Node("inner", [("no", Node(f"leaf {text}"))]))])),
    ]


def test_the_answer_and_cautions_come_before_all_else(render):
    predictions = noisy()
    summary = run_summary(predictions, rendered=True, variant="in scenes", cautions=["Mind this."])
    top = render(predictions, summary | {"by_photo": summarise(noisy(skill=20))}).partition("<table")[0]
    expected = (
        f"right {summary['mean_accuracy']:.1%}",
        "rendered",
        "in scenes",
        "Mind this.",
        "gives 100.0%",
    )
    assert [part for part in expected if part not in top] == []


@pytest.mark.filterwarnings("error")
def test_every_exhibit_is_shown_users_text_stays_text_and_nothing_is_fetched(render):
    exhibits = every_exhibit(AWKWARD)
    assert {type(exhibit) for exhibit in exhibits} == set(typing.get_args(Exhibit))
    predictions = noisy((Attribute(AWKWARD, (AWKWARD, "items")),), skill=0)
    predictions = dataclasses.replace(predictions, paths=np.full(100, AWKWARD))
    summary = run_summary(predictions, AWKWARD, cautions=[AWKWARD], credit=AWKWARD, variant=AWKWARD)
    page = render(predictions, summary, exhibits, {AWKWARD: AWKWARD})
    assert "<script" not in page
    assert not re.search(r"""\b(src|href)=["'](?!data:|#)|url\((?!#)|@import""", page)
    shown = [html.unescape(text) for text in re.findall(r">([^<]+)<", page)]
    assert f"{AWKWARD} series" in shown
    for place in ("axis", "picture", "caption", "cell", "edge", "leaf"):
        assert f"{place} {AWKWARD}" in shown


def test_the_most_confident_mistakes_are_pictured_first(render):
    predictions, asked = noisy(SCHEMA[:1], people=4, photos=1), []
    predictions.truth[:, 0] = [0, 0, -1, 0]
    predictions.scores[:] = [[0.4, 0.6], [1, 0], [0, 1], [0.1, 0.9]]

    def pictures(positions):
        asked.extend(positions)
        return examples_of(predictions).images(positions)

    page = render(predictions, pictures=pictures)
    assert asked == [3, 0]
    assert re.findall(r'alt="(.*?)"', page) == ["photos/3.jpg", "photos/0.jpg"]
    assert "yes</span> (90.0%), labelled no" in page


def test_a_report_for_sharing_has_no_picture_and_names_no_file(render):
    predictions = noisy(skill=0)
    summary = run_summary(predictions) | {"suspects": {"checked": 100, "labels": 1}}
    summary |= slice_figures(predictions, {"email": np.char.add(predictions.subjects, "@example.org")})
    exhibits = [*every_exhibit("x"), Table("h", "i", ["clip"], [["photos/1.jpg"]], personal=True)]
    for shown in (True, False):
        config = {"evaluation": {"show_faces": shown, "label_check": False}}
        page = render(
            predictions, summary, exhibits, config, suspects=[Suspect(3, "smile", "no", "yes", 0.1)]
        )
        assert ("<img" in page) == ("photos/" in page) == ("@example.org" in page) == shown
        assert "cell x" in page and "got something wrong" in page


def test_the_page_shows_the_shifted_score_and_marks_a_framing_bias(render):
    predictions = noisy(SCHEMA[:2])
    figures = {"balanced_accuracy": 0.9, "balanced_accuracy_interval": [0.8, 0.95], "shortcut": True}
    summary = run_summary(predictions, input={"align": "always"})
    summary["shortcuts"] = {"smile": dict.fromkeys(("backdrop", "face position", "face size"), figures)}
    summary["shifted"] = {"shift": 0.04, "accuracy": 0.333, "attributes": {"smile": 0.222, "view": 0.444}}
    page = render(predictions, summary)
    assert all(f"<td>{value}</td>" in page for value in ("22.2%", "44.4%", "33.3%"))
    assert "it is right 33.3% of the time" in page.partition("<table")[0]
    assert re.findall(r'<b class="doubt">(\w+)</b>', page) == ["shortcut", "bias", "bias"]
    assert "does not see the face position or the face size" in page


def test_local_folders_stay_out_of_the_page(render, tmp_path):
    page = render(noisy(), config={"data": {"path": str(tmp_path / "labels.csv")}})
    assert "data.path</span> …/labels.csv" in page
    assert str(tmp_path) not in page


@pytest.mark.parametrize(
    ("predictions", "expected"),
    [
        (noisy(skill=20), "made no mistake"),
        (noisy(missing=1), "There is no score"),
        (noisy(people=1, photos=1), "1 photo of 1 person"),
        (noisy(wide_schema(40, 2)), "over 40 attributes"),
        (noisy(wide_schema(1, 100)), "The other 80 are in metrics.json"),
    ],
)
def test_extreme_runs_give_a_small_page_with_no_undefined_value(render, predictions, expected):
    page = re.sub(r'src="[^"]*"', "", render(predictions))
    assert expected in page
    assert len(page) < 400_000
    assert not re.search(r"\b(nan|None)\b", page)
