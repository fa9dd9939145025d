import dataclasses

import pytest

from facejax.data.schema import Attribute
from facejax.evaluation.metrics import summarise
from facejax.report import findings
from facejax.report.terminal import aligned, answer, describe
from facejax.report.wording import percent
from tests.evaluation.synthetic import SCHEMA, examples_of, noisy, run_summary, wide_schema


def test_the_answer_has_the_score_its_interval_and_its_cautions():
    text = answer(run_summary(noisy(skill=20), rendered=True, variant="in scenes", cautions=["Mind this."]))
    assert (
        "right 100.0% of the time over 3 attributes, on 100 photos of 20 people it was not trained on" in text
    )
    assert all(part in text for part in ("% to 100.0%", "in scenes", "rendered", "Mind this."))
    assert "guessing" not in text


def test_a_leaky_protocol_makes_no_claim_about_new_people():
    assert "not trained on" not in answer(run_summary(noisy(), separates_subjects=False))


def test_the_leaky_figure_stands_beside_the_score_with_the_gap():
    summary = run_summary(noisy()) | {"mean_accuracy": 0.75, "by_photo": summarise(noisy(skill=20))}
    assert "gives 100.0%, 25.0 points more. That figure is leaky" in answer(summary)


def test_scores_that_show_no_skill_say_so():
    predictions = noisy(skill=0)
    predictions.truth[:, 1:] = [0, -1]
    smile, view, hair = answer(run_summary(predictions)).splitlines()[2:5]
    assert smile.endswith("not clearly better than guessing")
    assert view.endswith("only one class was tested")
    assert hair.endswith("no test labels")


def test_a_perfect_score_on_few_people_is_called_uncertain_and_not_a_guess():
    text = answer(run_summary(noisy(SCHEMA[:1], people=2, skill=20)))
    assert "too small to rule out luck" in text and "guessing" not in text


def test_only_labelled_photos_are_reported_as_tested():
    predictions = noisy(SCHEMA[:2], skill=20)
    predictions.truth[predictions.units >= 4] = -1
    predictions.truth[predictions.units >= 2, 0] = -1
    text = answer(run_summary(predictions))
    assert "on 20 photos of 4 people" in text and "for lack of a label: 80 held-out photos" in text
    header, smile, view = text.splitlines()[1:4]
    assert [line[: len(header)].split()[-1] for line in (header, smile, view)] == ["tested", "10", "20"]


@pytest.mark.parametrize(
    ("people", "shifted_accuracy", "has_warning"), [(20, 0.54, True), (20, 0.97, False), (200, 0.99, False)]
)
def test_the_shifted_score_is_shown_with_a_warning_only_for_a_clear_drop(
    people, shifted_accuracy, has_warning
):
    summary = run_summary(noisy(SCHEMA[:1], people, skill=20)) | {"shortcuts": {}, "unfamiliar": None}
    assert "shifted" not in answer(summary)
    summary["shifted"] = {
        "shift": 0.04,
        "accuracy": shifted_accuracy,
        "attributes": {"smile": shifted_accuracy},
    }
    summary["cautions"] = findings.cautions(summary)
    text = answer(summary)
    assert f"shifted by 4% of its side, it is right {shifted_accuracy:.1%}" in text
    assert text.splitlines()[2].endswith(f"{shifted_accuracy:.1%}")
    assert ("Caution: The model depends on framing" in text) == has_warning


@pytest.mark.parametrize("align", ["always", "needed", "never"])
def test_face_position_is_a_shortcut_only_if_the_model_sees_it(align):
    figures = {"balanced_accuracy": 0.9, "balanced_accuracy_interval": [0.8, 0.95], "shortcut": True}
    summary = run_summary(noisy(), input={"align": align}) | {"unfamiliar": None}
    summary["shortcuts"] = {"smile": {"backdrop": figures, "face position": figures}}
    summary["cautions"] = findings.cautions(summary)
    text = answer(summary)
    assert "Shortcut: the backdrop alone" in text
    assert ("Shortcut: the face position alone" in text) == (align != "always")
    assert ("face position predicts smile (90.0%). Faces are aligned" in text) == (align == "always")


def test_wide_letters_keep_a_table_in_line():
    assert aligned([["性别", "1", ""], ["пол", "男", ""]]) == ["  性别   1", "  пол   男"]


def test_a_score_with_mistakes_is_never_rounded_to_perfect():
    assert [percent(value) for value in (0.9999, 1.0, None)] == ["99.9%", "100.0%", "n/a"]


def test_the_data_is_described_without_control_characters():
    predictions = noisy(SCHEMA[:1], people=2, photos=2)
    predictions.truth[:, 0] = [0, 1, 1, -1]
    predictions = dataclasses.replace(predictions, schema=(Attribute("smile", ("no", "\x1byes")),))
    assert describe(examples_of(predictions, {"notes": "free text"})).splitlines() == [
        "Portraits: 4 photos of 2 people.",
        "Subjects include: 000, 001",
        "Learnt:",
        "  smile: no (1),  yes (2); 1 unlabelled",
        "Not learnt:",
        "  notes: free text",
    ]


def test_of_many_attributes_the_weakest_are_listed_and_a_class_never_found_is_named():
    predictions = noisy(wide_schema(40, 2), skill=20)
    predictions.truth[:, -2:], predictions.scores[:, -4:] = 0, (1, 0, 1, 0)
    predictions.truth[:2, -1] = 1
    said = answer(run_summary(predictions))
    assert len(said.splitlines()) < 25
    assert "  attribute 39 " in said.splitlines()[2]
    assert "Never found in the test: attribute 39=class 1 (0 of 2)." in said
    assert "not scored: attribute 38=class 1." in said
