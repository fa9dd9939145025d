import argparse
import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from facejax.commands.prepare import add_options, write_dataset
from facejax.config import load_config
from facejax.datasets import load_examples
from facejax.errors import FacejaxError
from facejax.experiment import train_and_evaluate
from facejax.faces.preparation import Preparation
from facejax.runtime import caches

SETTINGS = {"input.align": "never", "input.height": 32, "input.width": 32}
SMALL = Preparation(32, 32)
READ_PLAINLY = """
import json, sys, tensorflow_datasets as tfds
builder = tfds.builder_from_directory(sys.argv[1])
info, source = builder.info, builder.as_data_source(split="train")
assert not {"facejax", "tfds_builders"} & set(sys.modules)
notes = [info.description, info.citation, info.redistribution_info.license]
first = source[0]
print(json.dumps([info.full_name, *notes, len(source), first["image"].shape, first["subject"].decode()]))
"""


def prepare(*arguments):
    parser = argparse.ArgumentParser()
    add_options(parser)
    overrides = [f"--config.{name}={value}" for name, value in SETTINGS.items()]
    write_dataset(**vars(parser.parse_args(list(map(str, arguments)))), overrides=overrides)


@pytest.fixture
def stored(tmp_path):
    """Format 1.0.0, as it was written then. Its records are gzipped, as array_record pads them to 128 kB."""
    folder = shutil.copytree(Path(__file__).parents[1] / "stored" / "dataset_1", tmp_path / "dataset_1")
    for packed in folder.glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    return folder


def test_a_shared_dataset_has_no_local_path_and_is_read_after_a_move(photos, tmp_path):
    header, *rows = photos.read_text().splitlines()
    table = tmp_path / "my private folder" / "labels.csv"
    table.parent.mkdir()
    starts = [photos.parent, f"../../{photos.parent.name}"]
    table.write_text("\n".join([header, *(f"{starts[n % 2]}/{row}" for n, row in enumerate(rows[::6]))]))
    notes = ["--description", "Drawn faces, é", "--citation", "@misc{drawn}", "--licence", "CC0"]
    prepare(table, "--output", tmp_path / "Drawn faces", *notes)
    moved = (tmp_path / "Drawn faces").rename(tmp_path / "elsewhere")
    for file in moved.iterdir():
        for local in (str(tmp_path.parent), photos.parent.name, "private"):
            assert local.encode() not in file.read_bytes()

    read = subprocess.run([sys.executable, "-c", READ_PLAINLY, moved], capture_output=True, check=True)
    assert json.loads(read.stdout) == [
        "drawn_faces/1.0.0",
        *notes[1::2],
        30,
        [32, 32, 3],
        rows[0].split(",")[1],
    ]
    original, shared = load_examples(str(table), SMALL), load_examples(str(moved), SMALL)
    assert (shared.title, shared.credit) == ("Drawn faces", "@misc{drawn} Licence: CC0")
    for name in ("labels", "subjects", "digests", "thumbnails"):
        np.testing.assert_array_equal(getattr(shared, name), getattr(original, name))
    np.testing.assert_array_equal(shared.images(np.arange(30)), original.images(np.arange(30)))
    np.testing.assert_array_equal(shared.traits["backdrop"], original.traits["backdrop"])


def test_only_a_dataset_is_replaced_and_only_when_asked(stored):
    with pytest.raises(FacejaxError, match="pass --overwrite"):
        prepare(stored, "--output", stored)
    prepare(stored, "--output", stored, "--overwrite", "--citation", "Ours.")
    assert load_examples(str(stored), SMALL).credit == "Ours. Licence: Apache-2.0"
    (stored / "notes.txt").write_text("mine")
    with pytest.raises(FacejaxError, match="holds other files"):
        prepare(stored, "--output", stored, "--overwrite")
    with pytest.raises(FacejaxError, match="Add --output"):
        prepare(stored, "--licence", "CC0")


def test_the_stored_example_opens_whole_and_trains(stored, tmp_path):
    examples = load_examples(str(stored), SMALL)
    assert (len(examples), len(set(examples.subjects)), examples.rendered) == (18, 6, True)
    assert examples.images(np.arange(18)).std(axis=(1, 2, 3)).min() > 20
    assert examples.traits["file size"][:, 1:].tolist() == [[256, 256]] * 18
    config = load_config("eigenfaces", {**SETTINGS, "data.path": stored, "data.attributes": "pose"})
    assert train_and_evaluate(config, tmp_path / "run").summary["examples"] == 18


@pytest.mark.parametrize("version", ["1.1.0", "10.0.0"])
def test_a_newer_format_is_refused_by_name(stored, version):
    info = stored / "dataset_info.json"
    info.write_text(info.read_text().replace('"1.0.0"', f'"{version}"'))
    (stored / "originals.npy").unlink()
    with pytest.raises(FacejaxError, match=f"dataset format {version}, and this facejax reads up to 1.0.0"):
        load_examples(str(stored), SMALL)


def test_cached_dataset_of_version_0_1_survives_eviction_and_use_as_input(stored, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("FACEJAX_CACHE_LIMIT", "1kB")
    dataset = shutil.copytree(stored, caches.get_dataset_root() / "label_table" / ("0" * 20) / "1.0.0")
    assert [entry.kind for entry in caches.list_entries()] == ["datasets"]
    caches.evict_entries()
    with caches.job_scope():
        assert len(load_examples(str(dataset), SMALL))
    assert [entry.is_retained for entry in caches.list_entries() if entry.kind == "datasets"] == [True]
