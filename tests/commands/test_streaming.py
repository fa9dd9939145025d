import os
import shutil
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

from facejax import predictor
from facejax.commands import detect
from facejax.errors import FacejaxError
from facejax.main import command
from facejax.media.clips import write_clip
from facejax.runtime.journal import Journal, RowBatch, open_journal

ROOT = Path(__file__).parents[2]
PHOTO_COUNT = 6
COMMANDS = {"predict": ["predict", "run", "photos"], "detect": ["detect", "photos"]}
IMAGE_FLAGS = {"predict": "--maps", "detect": "--crops"}
SIGNAL_AFTER_FIRST_BATCH = """
import os, sys
from facejax import main
from facejax.runtime.journal import Journal
append_batch = Journal.append_batch
Journal.append_batch = lambda *arguments: (append_batch(*arguments), os.kill(os.getpid(), int(sys.argv[1])))
main.command(sys.argv[2:])
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(predictor, "_BATCH_SIZE", 2)
    shutil.copytree(ROOT / "tests/stored/run_1", "run")
    Path("photos").mkdir()
    for index in range(PHOTO_COUNT):
        Image.fromarray(data.astronaut()[4 * index : 256, 100:356]).save(f"photos/{index}.jpg")


@pytest.fixture
def read_paths(monkeypatch):
    """The photos that the commands have decoded."""
    paths = []

    def record(function):
        return lambda source, *arguments: (paths.append(source), function(source, *arguments))[1]

    monkeypatch.setattr(predictor, "prepare_faces", record(predictor.prepare_faces))
    monkeypatch.setattr(detect, "read_scaled", record(detect.read_scaled))
    return paths


def run_until_interrupted(arguments, batch_count=2):
    append_batch, batches = Journal.append_batch, []

    def append_and_interrupt(journal, batch):
        append_batch(journal, batch)
        batches.append(batch)
        if len(batches) == batch_count:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(Journal, "append_batch", append_and_interrupt)
        command(arguments)


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


@pytest.mark.parametrize(("name", "finished_count"), [("predict", 4), ("detect", 2)])
def test_a_resumed_job_reads_only_the_rest_and_writes_the_same_files(name, finished_count, read_paths):
    command([*COMMANDS[name], "--output=expected/table.csv", IMAGE_FLAGS[name], "expected"])
    arguments = [*COMMANDS[name], "--output=actual/table.csv", IMAGE_FLAGS[name], "actual"]
    run_until_interrupted(arguments)
    assert not Path("actual/table.csv").exists()
    read_paths.clear()
    command(arguments)
    assert sorted(read_paths) == sorted(Path("photos").iterdir())[finished_count:]
    assert read_files("actual") == read_files("expected")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_printed_table_streams_and_resumes(name, capsys, read_paths):
    command(COMMANDS[name])
    expected = capsys.readouterr().out
    run_until_interrupted(COMMANDS[name])
    partial = capsys.readouterr().out
    assert "0.jpg" in partial and expected.startswith(partial)
    read_paths.clear()
    command(COMMANDS[name])
    assert capsys.readouterr().out == expected and len(read_paths) < PHOTO_COUNT


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_keeps_the_earlier_table_and_the_finished_rows(signal_number, read_paths):
    command(["detect", "photos", "--output=expected/table.csv"])
    arguments = ["detect", "photos", "--output=actual/table.csv"]
    command(["detect", "photos/5.jpg", "--output=actual/table.csv"])
    earlier_table = Path("actual/table.csv").read_bytes()
    process = subprocess.run(
        [sys.executable, "-c", SIGNAL_AFTER_FIRST_BATCH, str(int(signal_number)), *arguments],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )
    assert process.returncode in (-signal_number, 128 + signal_number)
    assert Path("actual/table.csv").read_bytes() == earlier_table
    read_paths.clear()
    command(arguments)
    assert len(read_paths) == PHOTO_COUNT - 1
    assert read_files("actual") == read_files("expected")


def edit_photo_and_restore_its_time():
    status = Path("photos/0.jpg").stat()
    Path("photos/0.jpg").write_bytes(
        Path("photos/1.jpg").read_bytes()[: status.st_size].ljust(status.st_size)
    )
    os.utime("photos/0.jpg", ns=(status.st_atime_ns, status.st_mtime_ns))


def edit_model():
    path = Path("run/model/network.json")
    path.write_text(path.read_text() + "\n")


@pytest.mark.parametrize(
    ("name", "change", "new_flags"),
    [
        ("predict", edit_photo_and_restore_its_time, []),
        ("predict", edit_model, []),
        ("predict", lambda: shutil.rmtree("images"), []),
        ("detect", lambda: shutil.copy("photos/1.jpg", "photos/0a.jpg"), []),
        ("detect", lambda: None, ["--threshold=0.9"]),
    ],
)
def test_rows_are_not_reused_after_a_change(name, change, new_flags, read_paths):
    arguments = [*COMMANDS[name], "--output=table.csv", IMAGE_FLAGS[name], "images"]
    run_until_interrupted(arguments)
    change()
    read_paths.clear()
    command([*arguments, *new_flags])
    assert sorted(read_paths) == sorted(Path("photos").iterdir())


@pytest.mark.parametrize("batch_count", [1, 2, 3])
def test_a_job_interrupted_within_a_timeline_repeats_no_row(batch_count):
    write_clip(
        Path("clip.mp4"), ((index / 5, data.astronaut()[index : index + 128, 160:288]) for index in range(6))
    )
    inputs = ["photos/0.jpg", "clip.mp4", "missing.jpg", "photos/1.jpg", "photos/2.jpg"]
    command(["predict", "run", *inputs, "--output=expected.csv"])
    assert Path("expected.csv").read_text().count("clip.mp4") >= 4
    run_until_interrupted(["predict", "run", *inputs, "--output=actual.csv"], batch_count)
    command(["predict", "run", *inputs, "--output=actual.csv"])
    assert Path("actual.csv").read_text() == Path("expected.csv").read_text()


def test_a_journal_truncated_at_any_byte_resumes_from_a_complete_batch():
    batches = [RowBatch([[index]], index + 1, {"ok": 1}, []) for index in range(3)]
    with open_journal(Path("table.csv"), "key") as journal:
        for batch in batches:
            journal.append_batch(batch)
        [path] = Path().glob(".*.journal")
        content = path.read_bytes()
        with pytest.raises(FacejaxError, match="Another job"), open_journal(Path("table.csv"), "key"):
            pass
    for byte_count in range(len(content) + 1):
        path.write_bytes(content[:byte_count])
        with open_journal(Path("table.csv"), "key") as journal:
            assert journal.next_input_index == max(0, content[:byte_count].count(b"\n") - 1)
            for batch in batches[journal.next_input_index :]:
                journal.append_batch(batch)
            assert path.read_bytes() == content


def test_predict_holds_a_bounded_number_of_inputs(monkeypatch):
    monkeypatch.setattr("facejax.media.files.core_count", lambda: 2)
    model, references = predictor.Predictor("run"), []

    def read_blank_photo(_):
        image = np.zeros((64, 64, 3), np.uint8)
        references.append(weakref.ref(image))
        return [("ok", [], image)]

    monkeypatch.setattr(model, "_read", read_blank_photo)
    for _ in model.predict_batches([Path("photo.jpg")] * 100):
        assert sum(reference() is not None for reference in list(references)) < 30
    assert len(references) == 100


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("output", ["photos", "photos/0.jpg", "photos/0.jpg/table.csv", "x" * 300])
def test_an_unusable_output_is_refused_before_any_photo_is_read(name, output, read_paths):
    with pytest.raises(SystemExit, match="facejax: "):
        command([*COMMANDS[name], "--output", output])
    with pytest.raises(SystemExit, match="Cannot write to"):
        command([*COMMANDS[name], IMAGE_FLAGS[name], "photos/0.jpg/images"])
    assert not read_paths


@pytest.mark.parametrize("name", COMMANDS)
def test_an_earlier_image_is_replaced_only_with_overwrite(name):
    arguments = [*COMMANDS[name], IMAGE_FLAGS[name], "images"]
    command(arguments)
    earlier_images = read_files("images")
    shutil.copy("photos/5.jpg", "photos/0.jpg")
    for _ in range(2):
        command(arguments)
    images = read_files("images")
    new_names = images.keys() - earlier_images.keys()
    assert earlier_images.items() < images.items()
    assert all(new_name.endswith(".2.jpg") for new_name in new_names)
    command([*arguments, "--overwrite"])
    for new_name in new_names:
        assert read_files("images")[new_name.replace(".2.jpg", ".jpg")] == images[new_name]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_cache_that_cannot_be_created_stops_neither_command(name, tmp_path, monkeypatch):
    command([*COMMANDS[name], "--output=expected.csv"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "expected.csv"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for flags in ([], ["--output=actual.csv"], ["--output=actual.csv"]):
        command([*COMMANDS[name], *flags])
    assert Path("actual.csv").read_text() == Path("expected.csv").read_text()
