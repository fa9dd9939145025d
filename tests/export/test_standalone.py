import importlib
import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from PIL import Image

from facejax.detector import backend, orientation, pointer
from facejax.export.description import preprocessing
from facejax.export.files import build_common_files
from facejax.export.vendoring import find_imports
from facejax.faces.finding import find_faces
from facejax.faces.preparation import ALIGNMENTS, Preparation, decode, prepare
from tfds_builders.drawing.portraits import portraits


@pytest.fixture(scope="module")
def export_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("exporté")
    for name, content in build_common_files().items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


@pytest.fixture(scope="module")
def exported(export_directory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(export_directory)
        yield importlib.import_module("preparation")
    for name in [name for name in sys.modules if name.partition(".")[0] == "preparation"]:
        del sys.modules[name]


@pytest.fixture(scope="module")
def portrait():
    return Image.open(io.BytesIO(portraits(1, seed=0)[0].render())).resize((500, 500))


def encode_image(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def get_settings(preparation):
    return json.loads(json.dumps(preprocessing(preparation)))


def assert_same_input(exported, content, preparation):
    actual = exported.prepare(io.BytesIO(content), get_settings(preparation))
    difference = np.abs(actual.astype(int) - decode(prepare(content, preparation))).mean()
    if preparation.align == "never":
        assert difference == 0
        return
    # The backends' rounding moves keypoints by thousandths of a pixel, which can change JPEG coefficients.
    assert difference < 0.4
    points = importlib.import_module("preparation.faces.finding").find_faces(content).points
    np.testing.assert_allclose(points, find_faces(content).points, atol=0.05)


def test_opencv_backend_matches_numba_backend(exported):
    generator = np.random.default_rng(0)
    opencv_backend = importlib.import_module("preparation.detector.backend")
    shapes = [(1, 128, 128, 3), (3, 64, 64, 3), (1, 32, 160, 3)] * 4
    batches = [generator.integers(0, 256, shape, np.uint8) for shape in shapes]
    with ThreadPoolExecutor(4) as pool:
        for images, outputs in zip(batches, pool.map(opencv_backend.run_yunet, batches), strict=True):
            np.testing.assert_allclose(outputs, backend.run_yunet(images), atol=1e-4)
    for function, size in ((pointer.run, pointer.SIZE), (orientation.compute_logits, orientation.INPUT_SIZE)):
        module = importlib.import_module(function.__module__.replace("facejax", "preparation"))
        for count in (1, 4):
            crops = generator.integers(0, 256, (count, size, size), np.uint8)
            np.testing.assert_allclose(getattr(module, function.__name__)(crops), function(crops), atol=1e-4)


def test_detector_graphs_are_valid_and_credited(export_directory):
    directory = export_directory / "preparation/detector"
    paths = list(directory.glob("*.onnx"))
    assert paths and "Shiqi Yu" in (directory / "LICENSE").read_text("utf-8")
    for path in paths:
        onnx.checker.check_model(path, full_check=True)
        assert path.name in (directory / "NOTICE").read_text("utf-8")


@pytest.mark.parametrize(
    "preparation",
    [
        *(Preparation(160, 160, align=align) for align in ALIGNMENTS),
        Preparation(64, 48, resolution=30),
        Preparation(
            96, 80, whiten_backdrop=False, align="always", margin=1, eye_height=0.3, border="reflect"
        ),
    ],
    ids=[*ALIGNMENTS, "low_resolution", "reflect"],
)
def test_inputs_match_training(exported, portrait, preparation):
    exif = Image.Exif()
    exif[0x0112] = 6
    transparent = portrait.convert("RGBA")
    transparent.putalpha(Image.linear_gradient("L").resize(transparent.size))
    scene = Image.new("RGB", (700, 400), "gray")
    scene.paste(portrait.resize((130, 130)), (20, 200))
    scene.paste(portrait.resize((240, 240)).rotate(15), (400, 60))
    for content in (
        encode_image(portrait),
        encode_image(portrait.rotate(90), exif=exif),
        encode_image(portrait.rotate(180)),
        encode_image(portrait.resize((90, 90)), "PNG"),
        encode_image(Image.fromarray(np.array(portrait.convert("L")) * np.uint16(257)), "PNG"),
        encode_image(transparent, "PNG"),
        encode_image(scene),
        encode_image(Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 50)),
    ):
        assert_same_input(exported, content, preparation)


def test_real_portraits_match_training(exported, shared_data):
    paths = sorted((shared_data / "london").glob("*/*.jpg"))[::200]
    assert paths
    for path in paths:
        assert_same_input(exported, path.read_bytes(), Preparation(256, 256, align="always"))


def test_every_source_type_gives_the_same_input(exported, portrait, tmp_path):
    path, preparation = tmp_path / "portrait.png", Preparation(64, 64)
    portrait.save(path)
    for source in (path, str(path), path.read_bytes(), np.array(portrait)):
        actual = exported.prepare(source, get_settings(preparation))
        np.testing.assert_array_equal(actual, decode(prepare(path, preparation)))
    with pytest.raises(exported.UnreadableImage, match="damaged"):
        exported.prepare(b"not a photo", get_settings(preparation))


def test_imports_inside_functions_are_followed():
    source = """import math
def run():
    from facejax.detector import yunet
    from facejax.errors import suggestion
"""
    assert list(find_imports("facejax.example", source)) == ["facejax.detector.yunet", "facejax.errors"]


@pytest.mark.parametrize(
    "source",
    [
        "import numba",
        "from scipy import ndimage",
        "import facejax.errors",
        "from facejax.detector import Faces",
    ],
)
def test_import_that_would_fail_in_an_export_is_refused(source):
    with pytest.raises(ImportError, match=r"facejax\.example imports .* copied into exports"):
        list(find_imports("facejax.example", source))
