import io
import math
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import facejax
from facejax.commands.overrides import apply_overrides
from facejax.config import load_config
from facejax.data.protocols import Protocol, make_plan
from facejax.detector.views import View
from facejax.experiment import train_and_evaluate
from facejax.faces.alignment import compute_padding, frame, points_from_eyes, slide_into_photo
from facejax.faces.preparation import Preparation, decode, prepare, prepare_faces
from facejax.stages.framing import with_aligned_copies
from facejax.stages.sides import load_sides
from tests.files import rows_of


@pytest.mark.parametrize("degrees", [0, 30, -100])
def test_the_frame_puts_the_eyes_level_at_their_height(degrees):
    across = np.array([math.cos(math.radians(degrees)), math.sin(math.radians(degrees))])
    eyes = np.array([300, 200]) + np.outer([-20, 20], across)
    view = frame(points_from_eyes(eyes), size=100, eye_height=0.4, margin=0.25)
    half = 20 / (1.05 * 40 * 2.7 * 1.5) * 100
    np.testing.assert_allclose(view.to_photo(np.array([[50 - half, 40], [50 + half, 40]])), eyes, atol=1e-6)


def test_a_datasets_own_eyes_are_used_where_no_face_is_found():
    photo = np.full((300, 400, 3), 128, np.uint8)
    photo[96:104, 96:104], photo[126:134, 136:144] = (255, 0, 0), (0, 0, 255)
    preparation = Preparation(100, 100, False, align="always", eye_height=0.4, margin=0)
    image = decode(prepare_faces(photo, preparation, eyes=(100, 100, 140, 130)).inputs[0])
    assert image[40, 32, 0] > 200 and image[40, 67, 2] > 200


def test_a_tilted_face_in_a_large_scene_gives_the_input_of_its_portrait(shared_data):
    portrait = Image.open(shared_data / "london/smiling_front/002_08.jpg")
    scene, saved = Image.new("RGB", (4000, 3000), "teal"), io.BytesIO()
    scene.paste(portrait.rotate(25, Image.Resampling.BICUBIC, fillcolor="teal"), (2900, 300))
    scene.save(saved, "JPEG", quality=95)
    preparation = Preparation(96, 96, False, align="always", margin=0)
    expected, found = (
        decode(prepare(source, preparation)).ravel() for source in (np.asarray(portrait), saved.getvalue())
    )
    assert np.corrcoef(expected, found)[0, 1] > 0.9
    ((left, top, right, bottom),) = prepare_faces(saved.getvalue(), preparation).boxes
    assert left < 2900 + 337 < right and top < 300 + 337 < bottom and right - left < 400


def write_warped_table(photos, output_directory, matrices, width=256):
    """Warps each photo by the matrix of a randomly drawn class, which is its label `kind`."""
    generator, lines = np.random.default_rng(0), ["path,subject,kind"]
    for row in rows_of(photos):
        kind, image = generator.choice(list(matrices)), cv2.imread(photos.parent / row["path"])
        warped = cv2.warpAffine(image, matrices[kind], (width, 256), borderMode=cv2.BORDER_REPLICATE)
        cv2.imwrite(output_directory / row["path"], warped)
        lines.append(f"{row['path']},{row['subject']},{kind}")
    (output_directory / "labels.csv").write_text("\n".join(lines))
    return {"data.path": str(output_directory / "labels.csv"), "network.backbone": "tiny_random"}


def test_default_ignores_face_position_and_whole_photo_model_reports_it(photos, tmp_path):
    matrices = {kind: np.array([[1, 0, x], [0, 1, 0]], float) for kind, x in (("left", -9), ("right", 9))}
    settings = write_warped_table(photos, tmp_path, matrices)
    whole_settings = {"input.align": "never", "input.height": 64, "input.width": 64}
    aligned, whole = (
        train_and_evaluate(load_config("rn_mt", settings | changes), tmp_path / name).summary
        for name, changes in (("aligned", {}), ("whole", whole_settings))
    )
    assert aligned["protocol"]["name"] == "kfold" and aligned["examples"] == 180
    assert aligned["mean_accuracy"] < 0.65 and "shifted" not in aligned
    assert whole["mean_accuracy"] > 0.85 and whole["shifted"]["accuracy"] < whole["mean_accuracy"] - 0.1
    for summary in (aligned, whole):
        assert summary["shortcuts"]["kind"]["face position"]["shortcut"]
        assert not summary["shortcuts"]["kind"]["face size"]["shortcut"]


@pytest.mark.parametrize(("offset", "expected"), [(0, "slide"), (6, "reflect")])
def test_close_crops_are_aligned_strictly_where_position_predicts_a_label(photos, tmp_path, offset, expected):
    zoom = cv2.getRotationMatrix2D((128, 105), 0, 1.9)
    matrices = {
        kind: zoom + np.array([[0, 0, x], [0, 0, 0]]) for kind, x in (("left", -offset), ("right", offset))
    }
    preparation = load_sides(
        load_config("rn_mt", write_warped_table(photos, tmp_path, matrices))
    ).train.preparation
    assert (preparation.margin, preparation.border) == (0, expected)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (View(200, 100, 100, 32, 0.3), View(200, 100, 100, 32, 0.3)),  # it fits
        (View(210, 90, 220, 32, 0.05), View(210, 100, 200, 32, 0)),
        (View(0, 100, 100, 32, math.pi), View(20, 100, 100, 32, math.pi)),  # half of the face is cut off
    ],
)
def test_view_slides_into_the_photo_within_limits(view, expected):
    assert vars(slide_into_photo(view, height=200, width=400)) == pytest.approx(vars(expected))


def test_context_crop_does_not_reveal_position_through_the_photos_edge(photos, tmp_path):
    matrices = {kind: np.array([[1, 0, x], [0, 1, 0]], float) for kind, x in (("left", -50), ("right", 0))}
    settings = write_warped_table(photos, tmp_path, matrices, width=206) | {"protocol.name": "holdout"}
    settings |= {"input.whiten_backdrop": False, "input.border": "white", "protocol.test_share": 0.5}
    guarded, unguarded = (
        train_and_evaluate(
            load_config("rn_mt", settings | {"network.face_crops": crops}), tmp_path / str(crops)
        ).summary
        for crops in (True, False)
    )
    assert guarded["mean_accuracy"] < 0.7 and not guarded["shows_photo_edge"]
    assert unguarded["mean_accuracy"] > 0.85 and any(
        "face position" in text for text in unguarded["cautions"]
    )


def test_padding_matches_a_worked_value():
    geometry = np.array([[0.25, 0.5, 0.5, 0, 2]])  # a view of 100 pixels at (50, 50), in a 200x100 photo
    assert compute_padding(geometry, eye_height=0.5, margin=0) == pytest.approx([0])
    assert compute_padding(geometry, eye_height=0.5, margin=0.5) == pytest.approx([1 - 150 * 100 / 200**2])


def test_chosen_input_settings_keep_their_types():
    config = load_config("rn_mt")
    apply_overrides(config, ["--config.input.border=reflect", "--config.input.height=200"])
    assert (config.input.border, config.input.height) == ("reflect", 200)


def test_head_roll_is_kept_only_where_a_label_needs_it(photos, tmp_path):
    matrices = {
        kind: cv2.getRotationMatrix2D((128, 128), angle, 1) for kind, angle in (("left", 14), ("right", -14))
    }
    outcome = train_and_evaluate(
        load_config("rn_mt", write_warped_table(photos, tmp_path, matrices)), tmp_path / "run"
    )
    assert outcome.summary["data"]["input"]["align"] == "unrotated"
    assert outcome.summary["mean_accuracy"] > 0.9
    assert load_sides(load_config("rn_mt", {"data.path": str(photos)})).train.preparation.align == "always"


@pytest.mark.parametrize("align", ["always", "unrotated"])
@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_rotated_photo_gives_the_upright_photos_whitened_input(photos, align, quarter_turns):
    photo, preparation = (
        np.asarray(Image.open(photos.parent / "SUB2NEF.jpg")),
        Preparation(64, 64, align=align),
    )
    expected, actual = (
        decode(prepare(np.ascontiguousarray(np.rot90(photo, turns)), preparation)).astype(float)
        for turns in (0, quarter_turns)
    )
    assert np.abs(actual - expected).mean() < 6
    assert actual[:4, :4].min() > 250


def test_reflected_border_leaves_no_trace_of_the_photos_edge():
    photo, eyes = np.full((100, 100, 3), 90, np.uint8), (30, 20, 70, 20)
    reflected, white = (
        decode(
            prepare_faces(photo, Preparation(64, 64, False, align="always", border=border), eyes).inputs[0]
        )
        for border in ("reflect", "white")
    )
    assert np.ptp(reflected) <= 2 and white.max() == 255


@pytest.mark.parametrize("align", ["needed", "auto"])
def test_aligned_copies_stay_with_their_originals_and_are_never_tested(tiny, align):
    examples = load_sides(load_config("rn_mt", {**tiny, "input.align": align})).train
    extended, extend = with_aligned_copies(examples)
    assert len(extended) > 1.5 * len(examples)
    for fold in map(extend, make_plan(examples, Protocol("kfold"), 0).folds):
        sides = [set(extended.subjects[rows]) for rows in (fold.train, fold.validation, fold.test)]
        assert sum(map(len, sides)) == 10
        assert fold.test.max() < len(examples) <= fold.train.max()
    original = np.flatnonzero(examples.paths == extended.paths[-1])
    assert not np.array_equal(extended.images(np.array([len(extended) - 1])), examples.images(original))


def test_data_without_faces_is_left_whole_and_close_crops_get_a_close_frame(shared_data, tmp_path):
    def preparation_for(photos):
        lines = [f"{photo},{index % 2}" for index, photo in enumerate(sorted(photos.glob("*.jpg"))[:20])]
        (tmp_path / "labels.csv").write_text("\n".join(["path,kind", *lines]))
        return load_sides(load_config("rn_mt", {"data.path": str(tmp_path / "labels.csv")})).train.preparation

    assert preparation_for(shared_data / "scenes").align == "never"
    assert preparation_for(shared_data / "fairface/train").margin == 0
    assert preparation_for(shared_data / "london/neutral_left_profile").margin == 0.5


def test_photos_with_no_face_or_two_are_scored_counted_and_predicted_alike(tiny, photos, tmp_path):
    folder = shutil.copytree(photos.parent, tmp_path / "photos")
    rows = [row for row in rows_of(photos) if row["pose"] == "front" and row["glasses"] == "no"]
    Image.new("RGB", (200, 200), "grey").save(folder / "blank.png")
    group = Image.new("RGB", (700, 400), "grey")
    group.paste(Image.open(folder / rows[0]["path"]).resize((200, 200)), (20, 100))
    group.paste(Image.open(folder / rows[0]["path"]).resize((340, 340)), (330, 30))
    group.save(folder / "group.png")
    lines = [f"{row['path']},{row['subject']},train,{row['pose']}" for row in rows_of(photos)]
    lines += ["blank.png,new,test,up", "group.png,new,test,front"]
    (folder / "labels.csv").write_text("\n".join(["path,subject,split,pose", *lines]))
    changes = {"data.path": str(folder / "labels.csv"), "input.align": "needed", "training.epochs": 0.0}
    outcome = train_and_evaluate(load_config("rn_mt", {**tiny, **changes}), tmp_path / "run")

    page = (outcome.folder / "report.html").read_text()
    assert "Several faces were found in 1 photo." in page and "No face was found in" in page
    found = facejax.load(outcome.folder).predict([folder / "blank.png", folder / "group.png"])
    assert [row["status"] == "no_face" for row in found] == [True, False, False]
    assert found[0]["x1"] is None and found[1]["x1"] > 330 > found[2]["x2"]
    assert [f"{row['pose_confidence']:.4f}" for row in found[:2]] == [
        row["pose_confidence"] for row in rows_of(outcome.folder / "predictions.csv")
    ]
