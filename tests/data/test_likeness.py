import dataclasses
import io
import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from facejax.commands.evaluate import evaluate_run
from facejax.config import load_config
from facejax.data.fitted import Fitted
from facejax.data.grouping import find_alike, inner_folds, people_of
from facejax.data.protocols import NAMES, Protocol, make_plan
from facejax.datasets import load_examples
from facejax.experiment import train_and_evaluate
from facejax.faces.preparation import Preparation
from facejax.media.images import read_image
from facejax.media.originals import thumbnail
from facejax.stages.leaks import copied_photos, crossing_copies
from tests.files import rows_of

SMALL = Preparation(16, 16, whiten_backdrop=False)


def copy_of(file, kind):
    image, saved = Image.open(file).convert("RGB"), io.BytesIO()
    changed = [image, image.resize((image.width * 2 // 5, image.height * 2 // 5)), ImageOps.mirror(image)]
    changed[kind % 3].save(saved, "JPEG", quality=50)
    return saved.getvalue()


def alike_of(thumbnails, subjects=None):
    count = len(thumbnails)
    return find_alike(np.array(subjects or [""] * count), np.arange(count), np.array(thumbnails))


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, 16, 16), dtype=np.uint8)


@pytest.fixture(scope="module")
def leaky_table(photos, tmp_path_factory):
    """Rows 180 to 182 are copies of rows 0, 20 and 40 under new subjects, and are the test."""
    folder = shutil.copytree(photos.parent, tmp_path_factory.mktemp("leaky") / "photos")
    header, *rows = photos.read_text().splitlines()
    lines = [f"{header},split", *(f"{row},train" for row in rows)]
    for kind, row in enumerate(rows[0:41:20]):
        name, _, labels = row.split(",", 2)
        (folder / f"copy{kind}.jpg").write_bytes(copy_of(folder / name, kind))
        lines.append(f"copy{kind}.jpg,new{kind},{labels},test")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


@pytest.fixture(scope="module")
def leaky(leaky_table):
    return load_examples(str(leaky_table), SMALL)


def test_copies_are_listed_and_nobody_else_is_joined(leaky):
    assert [rows.tolist() for rows in crossing_copies(leaky)] == [[0, 180], [20, 181], [40, 182]]
    assert people_of(leaky).max() + 1 == 10
    [caution], (_, table) = copied_photos(leaky, crossing_copies(leaky))
    assert "6 files show only 3" in caution
    assert table.rows[1] == ["1", "copy0.jpg", "new0", "test"]


@pytest.mark.parametrize("name", [name for name in NAMES if name != "leave_one_out"])
def test_every_protocol_keeps_a_copy_with_its_original(leaky, name):
    plan = make_plan(leaky, Protocol(name), 0)
    assert "6 subjects share a copied photo" in plan.description
    for fold in plan.folds:
        sides = [fold.train, fold.validation, fold.test]
        for both in ([0, 180], [20, 181], [40, 182]):
            assert sum(np.isin(both, side).any() for side in sides) == 1


def test_the_tables_own_test_stays_and_the_copied_people_are_not_fitted(leaky):
    plan = make_plan(leaky, Protocol(), 0)
    assert (plan.kept.test.tolist(), plan.kept.fitted.tolist()) == ([180, 181, 182], list(range(54, 180)))
    assert "held-out one: 54 photos" in plan.description


def test_inner_folds_keep_copies_together(leaky):
    folds = inner_folds(leaky, np.arange(183), 20, np.random.default_rng(0))
    assert (folds[[0, 20, 40]].tolist(), folds.max()) == (folds[180:].tolist(), 9)


def test_a_run_knows_copies_of_the_photos_that_it_was_fitted_on(leaky):
    stored = json.dumps(
        dataclasses.asdict(Fitted.of(leaky, np.arange(18)) + Fitted.of(leaky, np.arange(18, 36)))
    )
    seen = Fitted(**json.loads(stored)).covers(leaky.digests[36:], leaky.subjects[36:], leaky.thumbnails[36:])
    assert leaky.paths[36:][seen].tolist() == ["copy0.jpg", "copy1.jpg"]


def test_a_run_reports_copies_and_evaluate_leaves_them_out(leaky_table, photos, tmp_path):
    small = {"input.align": "never", "input.height": 32, "input.width": 32, "protocol.name": "holdout"}
    run = train_and_evaluate(load_config("eigenfaces", {**small, "data.path": leaky_table}), tmp_path / "run")
    assert [copy for _, copy in run.summary["copies"]] == ["copy0.jpg", "copy1.jpg", "copy2.jpg"]
    tested = {row["subject"] for row in rows_of(run.folder / "predictions.csv")}
    lines, unseen = ["path,subject,pose"], 0
    for number, row in enumerate(rows_of(photos)[::9]):
        (tmp_path / f"{number}.jpg").write_bytes(copy_of(photos.parent / row["path"], number))
        lines.append(f"{number}.jpg,stranger {number},{row['pose']}")
        unseen += row["subject"] in tested
    (tmp_path / "new.csv").write_text("\n".join(lines))
    assert evaluate_run(run.folder, str(tmp_path / "new.csv"))[1]["examples"] == unseen < 10


def test_frames_of_a_sitting_are_joined_only_where_no_subject_is_named(photos):
    frames = []
    for file in sorted(photos.parent.glob("*.jpg"))[::18]:
        image = read_image(file)
        for step in range(3):
            move = cv2.getRotationMatrix2D((100, 100), step, 1) + np.outer([3, 2], [0, 0, step])
            frames.append(thumbnail(cv2.warpAffine(image, move, image.shape[1::-1], borderMode=1)))
    assert alike_of(frames)[0].tolist() == np.repeat(np.arange(10), 3).tolist()
    assert len(set(alike_of(frames, list(range(30)))[0])) == 30


def test_two_people_before_one_busy_scene_are_not_copies():
    scenes = noise(5)
    scenes[0, 7:9, 7:9] = 100
    scenes[1] = scenes[0]
    scenes[1, 7:9, 7:9] = 160
    assert alike_of(scenes, list("abcde"))[0].tolist() == [0, 1, 2, 3, 4]


def test_blank_photos_are_not_joined_and_photos_that_are_all_alike_say_so():
    alike, too_alike = alike_of(np.full((9, 16, 16), 80, np.uint8))
    assert (len(set(alike)), too_alike) == (9, False)
    alike, too_alike = alike_of(noise(1).repeat(9, axis=0))
    assert (len(set(alike)), too_alike) == (9, True)


def test_the_search_finds_copies_among_many_more_than_fit_in_a_leaf():
    originals = noise(5000)
    copies = (originals[:300, :, ::-1] * 0.9 + noise(300, 1) / 50).astype(np.uint8)
    assert alike_of(np.concatenate([originals, copies]))[0].tolist() == [*range(5000), *range(300)]


def test_london_copies_are_found_and_no_two_people_are_joined(shared_data):
    files = sorted(shared_data.glob("london/*/*.jpg"))
    rows = np.random.default_rng(0).choice(len(files), 30, replace=False)
    sources = [*files, *(copy_of(files[row], kind) for kind, row in enumerate(rows))]
    thumbnails = [thumbnail(read_image(source, 224)) for source in sources]
    names = [file.name[:3] for file in files]
    for subjects in ([*names, *(f"new{row}" for row in rows)], None):
        alike, _ = alike_of(thumbnails, subjects)
        assert (alike[rows] == alike[len(files) :]).sum() >= 29
        assert len(set(zip(alike, [*names, *(names[row] for row in rows)], strict=True))) == len(set(alike))
