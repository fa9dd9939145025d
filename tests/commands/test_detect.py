import csv

import numpy as np
import pytest
from PIL import Image
from skimage import data

import facejax
from facejax.main import command

HEAD = (225, 120)  # the middle of the astronaut's face


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in/sub").mkdir(parents=True)
    portrait = Image.fromarray(data.astronaut())
    portrait.save("in/a.jpg")
    portrait.save("in/a.png")
    orientation = Image.Exif()
    orientation[274] = 6
    portrait.rotate(90).save("in/sub/turned.jpg", exif=orientation)
    Image.fromarray(data.coffee()).save("in/coffee.jpg")
    (tmp_path / "in/broken.jpg").write_bytes(b"not a photo")
    return tmp_path


def test_the_table_has_upright_boxes_and_a_broken_file_stops_nothing(photos, capsys):
    command(["detect", "in", "--output", "faces.csv"])
    header, *rows = csv.reader((photos / "faces.csv").read_text().splitlines())
    assert header == ["path", "x1", "y1", "x2", "y2", "score"]
    assert [row[0] for row in rows] == ["in/a.jpg", "in/a.png", "in/sub/turned.jpg"]
    centres = np.array([row[1:5] for row in rows], float).reshape(3, 2, 2).mean(axis=1)
    np.testing.assert_allclose(centres, [HEAD] * 3, atol=8)
    said = capsys.readouterr()
    assert "in/broken.jpg" in said.err
    assert "1 with no face, 1 unreadable" in said.out


def test_pictures_keep_their_folders_and_never_share_a_name(photos):
    for _ in range(2):
        command(["detect", "in", "--annotated", "drawn", "--crops", "crops"])
    crops = sorted(path.relative_to(photos).as_posix() for path in photos.glob("crops/**/*.jpg"))
    assert crops == ["crops/a_1_face1.jpg", "crops/a_2_face1.jpg", "crops/sub/turned_face1.jpg"]
    assert len(list(photos.glob("drawn/**/*.jpg"))) == 4
    eyes = facejax.detect(crops[0])[0].points[0, :2]
    np.testing.assert_allclose(eyes[:, 1], 0.42 * 224, atol=3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in", "--output", "in/a.jpg"], "also an input"),
        (["in/a.jpg", "--crops", "a_face1.jpg"], "Cannot write to a_face1.jpg"),
        (["in", "--threshold", "50"], "from 0 to 1"),
        (["missing.jpg", "--output", "faces.csv"], "No photo could be read"),
        (["in", "--model", "in"], "run"),
    ],
)
def test_refusals_lose_nothing(photos, arguments, message):
    (photos / "a_face1.jpg").write_text("mine")
    before = {path: path.read_bytes() for path in photos.rglob("*.*")}
    with pytest.raises(SystemExit, match=message):
        command(["detect", *arguments])
    assert {path: path.read_bytes() for path in photos.rglob("*.*")} == before


def test_arrays_give_what_their_files_give(photos):
    file, array, bad = facejax.detect(["in/a.png", data.astronaut(), np.zeros(3)])
    np.testing.assert_array_equal(file.points, array.points)
    assert (file.path, array.path, array.problem) == ("in/a.png", None, None)
    assert bad.problem
    assert not len(facejax.detect(data.astronaut(), threshold=1)[0].boxes)


def test_a_jpeg_decoded_at_half_size_has_boxes_at_full_size(tmp_path):
    wide = Image.new("RGB", (8200, 512))
    wide.paste(Image.fromarray(data.astronaut()), (7000, 0))
    wide.save(tmp_path / "wide.jpg")
    [found] = facejax.detect(tmp_path / "wide.jpg")
    np.testing.assert_allclose(found.boxes.reshape(2, 2).mean(axis=0), np.add(HEAD, (7000, 0)), atol=8)
