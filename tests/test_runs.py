import errno
import os

import numpy as np
import pytest

from facejax import runs
from facejax.config import load_config
from facejax.errors import FacejaxError
from facejax.main import command
from facejax.runtime.storage import atomically, read_json, write_json


def test_a_claim_clears_only_what_killed_jobs_left(tmp_path):
    with runs.claim(tmp_path, {}, "data"):
        pass
    left = [
        ".model.x.facejax.partial/model",
        "folds/.0.npz.x.facejax.partial",
        "checkpoints/pose/8.orbax-checkpoint-tmp-0",
        "folds/1/checkpoints/8.orbax-checkpoint-tmp",
    ]
    kept = [
        "folds/1/checkpoints/4",
        "mine.partial",
        ".download.abcd1234.partial",
        "other_project/checkpoints/8.orbax-checkpoint-tmp",
    ]
    for name in left + kept:
        (tmp_path / name).mkdir(parents=True)
    with runs.claim(tmp_path, {}, "data"):
        assert [name for name in left + kept if (tmp_path / name).exists()] == kept


def test_a_claim_leaves_the_temporary_files_of_a_running_job(tmp_path):
    with atomically(tmp_path / "predicted.csv") as temporary:
        temporary.write_text("complete")
        with runs.claim(tmp_path, {}, "data"):
            pass
    assert (tmp_path / "predicted.csv").read_text() == "complete"


@pytest.mark.parametrize("name", ["suspects.csv", "predictions.csv", "report.html"])
def test_a_rerun_replaces_a_result_only_if_it_is_unedited(tmp_path, name):
    path = tmp_path / name
    for version in (1, 2):
        with runs.claim(tmp_path, {}, "data"):
            write_json(path, version)
    assert read_json(path) == 2
    for version in (3, 4):
        with runs.claim(tmp_path, {}, "data"):
            path.write_text('"edited while the job runs"')
            write_json(path, version)
    assert read_json(path) == "edited while the job runs"
    assert [read_json(sibling) for sibling in tmp_path.glob(f"{path.stem}.*{path.suffix}")] == [4]


def test_an_edited_metrics_file_is_moved_aside(tmp_path):
    with runs.claim(tmp_path, {}, "data"):
        (tmp_path / "metrics.json").write_text('"edited"')
        write_json(tmp_path / "metrics.json", "new")
    assert [read_json(tmp_path / name) for name in ("metrics.json", "metrics.2.json")] == ["new", "edited"]


def test_a_truncated_json_file_is_named(tmp_path):
    (tmp_path / "config.json").write_text('{"see')
    with pytest.raises(FacejaxError, match=r"config\.json is damaged.*Copy it again"):
        read_json(tmp_path / "config.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--config=auto", "--workdir=."], "has its own predictions.csv"),
        (["train", "--config=rn_mt", "--workdir=predictions.csv/run"], "Cannot write to"),
        (["train", "--config=suite_fisherfaces", "--workdir=."], "comparison.csv is not as facejax wrote it"),
        (["train", "--config=suite_hog", "--workdir=."], "comparison.csv is not as facejax wrote it"),
        (["prepare", "missing", "--output=predictions.csv/dataset"], "Cannot write to"),
        (["evaluate", "missing", "--data=missing", "--output=predictions.csv"], "Cannot write to"),
    ],
)
def test_the_output_is_checked_before_the_data_is_read(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("predictions.csv", "comparison.csv"):
        (tmp_path / name).write_text("the user's")
    with pytest.raises(SystemExit, match=message):
        command(arguments + ["--config.data.path=missing"] * (arguments[0] == "train"))


def test_a_claim_removes_truncated_scores(tmp_path):
    with runs.claim(tmp_path, {}, "data"):
        (tmp_path / "folds").mkdir()
        for name in ("scores.npz", "folds/0.npz", "folds/1.npz"):
            np.savez(tmp_path / name, scores=np.zeros(100))
    for name in ("scores.npz", "folds/0.npz"):
        os.truncate(tmp_path / name, 400)
    with runs.claim(tmp_path, {}, "data"):
        assert list(tmp_path.rglob("*.npz")) == [tmp_path / "folds/1.npz"]
    (tmp_path / "metrics.json").write_text('{"tit')
    with pytest.raises(FacejaxError, match=r"metrics\.json.*Delete it"), runs.claim(tmp_path, {}, "data"):
        pass


def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path):
    write_json(tmp_path / "file", "old")
    with pytest.raises(OSError) as caught, atomically(tmp_path / "file") as written:
        written.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(tmp_path / "file")
    assert [read_json(path) for path in tmp_path.iterdir()] == ["old"]


def test_a_newer_format_is_refused_by_name(tmp_path):
    with runs.claim(tmp_path, {}, "data"):
        write_json(tmp_path / "run.json", read_json(tmp_path / "run.json") | {"format": runs.FORMAT + 1})
    refusal = f"run format {runs.FORMAT + 1}.*Upgrade"
    with pytest.raises(FacejaxError, match=refusal):
        runs.read_card(tmp_path)
    with pytest.raises(FacejaxError, match=refusal), runs.claim(tmp_path, {}, "data"):
        pass


def test_a_run_from_before_a_setting_is_reused_only_where_the_setting_does_nothing(tmp_path):
    old = {"seed": 3, "training": {"epochs": 2}}
    idle = old | {"evaluation": {"label_check": False}, "training": {"epochs": 2, "jitter": 0.0}}
    for config in (old, idle):
        with runs.claim(tmp_path, config, "data"):
            assert runs.default_folder("run", config, "data") == runs.default_folder("run", old, "data")
    for name, used in {
        "label_check": old | {"evaluation": {"label_check": True}},
        "jitter": old | {"training": {"epochs": 2, "jitter": 0.1}},
        "unheard_of": old | {"training": {"epochs": 2, "unheard_of": False}},
    }.items():
        assert runs.default_folder("run", used, "data") != runs.default_folder("run", old, "data")
        with pytest.raises(FacejaxError, match=f"{name} was"), runs.claim(tmp_path, used, "data"):
            pass


def test_changed_default_gets_its_own_directory_and_the_old_value_keeps_the_old_one():
    current = load_config("lr_mt").to_dict()
    former = load_config("lr_mt", {"protocol.min_holdout_count": 0}).to_dict()
    stored = load_config("lr_mt").to_dict()
    del stored["protocol"]["min_holdout_count"], stored["input"]["border"], stored["input"]["scene_copies"]
    current_directory, former_directory, stored_directory = (
        runs.default_folder("lr_mt", config, "data") for config in (current, former, stored)
    )
    assert former_directory == stored_directory != current_directory
