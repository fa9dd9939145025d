"""The run folder: who may write to it, and what a finished run says about itself."""

import contextlib
import copy
import dataclasses
import json
import logging
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from facejax.config import base_config, flattened
from facejax.data.fitted import Fitted
from facejax.data.schema import Schema, schema_from_json, schema_to_json
from facejax.errors import FacejaxError
from facejax.faces.preparation import SIDES, Preparation
from facejax.runtime import caches, hosts
from facejax.runtime.outputs import check_writable, preserve_edits
from facejax.runtime.storage import clear_leftovers, fingerprint, read_json, write_json

logger = logging.getLogger(__name__)

FORMAT = 2

MODEL = "model"
DETECTOR = f"{MODEL}/detector.json"  # only in the run of a face detector
RESULTS = ("predictions.csv", "scores.npz", "report.html", "metrics.json")
_EDITABLE_RESULTS = ("suspects.csv", "predictions.csv", "report.html")
_NOTES = ("config.json", "choices.json")
_WORK = ("checkpoints", "events", "folds", MODEL, "model.json", "fitted.json", "suspects.csv", *RESULTS)
# The value that does what was done before the setting came. For those of `base_config`, that is the default.
_ADDED_TO_METHODS = {"network.start_from": "", "training.jitter": 0.0}
# What runs of format 1 did for the settings that format 2 added.
_FORMAT_1_SETTINGS = {
    "input.border": "white",
    "input.scene_copies": False,
    "protocol.min_holdout_count": 0,
    "network.face_crops": False,
    "network.square_root_below": 0,
    "training.min_validation_count": 0,
}
_CHOSEN_INPUTS = ("input.align", "input.height", "input.width", "input.eye_height")  # fixed in format 1


@dataclasses.dataclass(frozen=True)
class Card:
    """All that is needed to use a run's model, beside the method's own files."""

    title: str
    method: str
    schema: Schema
    preparation: Preparation
    majority: list[int]  # each attribute's commonest class in training
    thresholded: bool
    rendered: bool


def _identity(config: Mapping[str, Any]) -> dict[str, Any]:
    # Data is known by its fingerprint, so it may move.
    settings = dict(flattened(json.loads(json.dumps(config))))
    return {name: value for name, value in settings.items() if name not in ("data.path", "data.scenes")}


def _strip_member_prefix(name: str) -> str:
    return re.sub(r"^(candidates|members)\.\w+\.", "", name)


def migrate_config(config: ConfigDict, workdir: Path | str | None) -> ConfigDict:
    """Returns `config` with the defaults of the format 1 run in `workdir`, if there is one, to resume it."""
    folder = Path(workdir).expanduser() if workdir else None
    record = _read_record(folder) if folder and (folder / "run.json").is_file() else None
    changes = {}
    if record and record["format"] == 1:
        for name, value in flattened(config):
            plain_name = _strip_member_prefix(name)
            if name not in record["settings"] and plain_name in _FORMAT_1_SETTINGS:
                changes[name] = _FORMAT_1_SETTINGS[plain_name]
            elif plain_name in _CHOSEN_INPUTS and value in (None, "auto") and name in record["settings"]:
                changes[name] = record["settings"][name]
    if not (changes := hosts.gather(changes)[0]):
        return config
    logger.info("%s keeps the defaults of facejax 0.1. For the current ones, give another --workdir.", folder)
    config = copy.deepcopy(config)
    config.update_from_flattened_dict(changes)
    return config


def _unstated(names: Iterable[str]) -> dict[str, Any]:
    """What a run that does not name these settings had for them, where that is known."""
    known = _identity(base_config().to_dict()) | _ADDED_TO_METHODS | _FORMAT_1_SETTINGS
    own = {name: _strip_member_prefix(name) for name in names}
    return {name: known[plain] for name, plain in own.items() if plain in known}


def default_folder(name: str, config: Mapping[str, Any], data: str) -> Path:
    """A new setting does not change it until it is used."""
    settings = _identity(config)
    usual = _unstated(settings)
    stated = {key: value for key, value in settings.items() if key not in usual or usual[key] != value}
    return Path("runs") / f"{name}-{fingerprint(stated, data)[:8]}"


@contextlib.contextmanager
def claim(folder: Path, config: Mapping[str, Any], data: str) -> Iterator[Path]:
    """Holds the folder for this config and data fingerprint, and gives the folder to work in.

    For any host but the first, that is a passing copy, so hosts need no disk in common.
    """
    if len(set(hosts.gather(fingerprint(_identity(config), data)))) > 1:
        raise FacejaxError("The hosts have different configs or data. Give each the same files and flags.")
    with caches.job_scope(), contextlib.ExitStack() as stack:
        if hosts.is_first():
            stack.enter_context(_held(folder, config, data))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="facejax-")))
        if hosts.count() > 1:
            _copy_from_first_host(folder)
        yield folder


def _copy_from_first_host(folder: Path) -> None:
    """All but what training hands round by itself, so that every host skips the same finished work."""
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    wanted = [str(path) for path in files if not {"checkpoints", "events", ".lock"} & set(path.parts)]
    for path in (folder / name for name in hosts.gather(wanted)[0]):
        content = hosts.gather_bytes(path.read_bytes() if hosts.is_first() else b"")[0]
        if not hosts.is_first():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def check_workdir(folder: Path) -> None:
    """Raises if `folder` is not writable, or is not a run and has a file that a run would replace."""
    check_writable(folder)
    taken = [name for name in (*_NOTES, *_WORK) if (folder / name).exists()]
    if taken and not (folder / "run.json").exists():
        raise FacejaxError(
            f"{folder} is not a facejax run, and has its own {taken[0]}. Give another --workdir."
        )


@contextlib.contextmanager
def _held(folder: Path, config: Mapping[str, Any], data: str) -> Iterator[None]:
    """Refuses a folder that holds anything else's work."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise FacejaxError(
            f"Another job is running in {folder}. Wait for it, or give another --workdir."
        ) from None
    with lock:
        if (folder / "run.json").exists():
            _refuse_changes(folder, config, data)
            _remove_corrupt_results(folder)
        else:
            check_workdir(folder)
            write_json(folder / "run.json", {"format": FORMAT, "data": data, "settings": _identity(config)})
        _clear_leftovers(folder)  # first, as they may be what fills the disk
        write_json(folder / "config.json", config)
        try:
            # Other commands read metrics.json, so it must describe the saved model.
            with (
                preserve_edits(folder, _EDITABLE_RESULTS),
                preserve_edits(folder, ["metrics.json"], moves_aside=True),
            ):
                yield
        except FacejaxError:
            # A job that was refused before it did any work must not stand in the way of the corrected one.
            if not any((folder / name).exists() for name in _WORK):
                for name in ("run.json", *_NOTES):
                    (folder / name).unlink(missing_ok=True)
            raise


def _clear_leftovers(folder: Path) -> None:
    """Orbax's temporary directories are the run's only in its own two checkpoint trees."""
    for directory in (folder, folder / "folds", folder / MODEL):
        clear_leftovers(directory)
    for checkpoint_directory in (folder / "checkpoints", *folder.glob("folds/*/checkpoints")):
        for temporary in list(checkpoint_directory.rglob("[0-9]*.orbax-checkpoint-tmp*")):
            shutil.rmtree(temporary, ignore_errors=True)


def _remove_corrupt_results(folder: Path) -> None:
    """Deletes truncated archives of scores, so that the run computes them again."""
    for archive in (folder / "scores.npz", *folder.glob("folds/*.npz")):
        if archive.is_file() and not zipfile.is_zipfile(archive):
            archive.unlink()
    try:
        if (folder / "metrics.json").is_file():
            read_json(folder / "metrics.json")
    except ValueError as error:  # not deleted, since the user may have edited it
        raise FacejaxError(
            f"{folder / 'metrics.json'} is not valid JSON. Delete it, and the same command writes it again."
        ) from error


def _refuse_changes(folder: Path, config: Mapping[str, Any], data: str) -> None:
    record, now = _read_record(folder), _identity(config)
    before = _unstated(now) | record["settings"]
    changes = [
        f"{name} was {before.get(name)!r} and is now {now.get(name)!r}"
        for name in sorted(before.keys() | now.keys())
        if before.get(name) != now.get(name)
    ]
    if changes or record["data"] != data:
        cause = (
            f"another config: {'; '.join(changes[:5])}"
            if changes
            else "other data: a photo or a label has changed"
        )
        raise FacejaxError(f"{folder} holds a run with {cause}. Give another --workdir, or leave it out.")


def _read_record(folder: Path) -> dict[str, Any]:
    if not (folder / "run.json").is_file():
        raise FacejaxError(f"{folder} is not a facejax run. Give the folder that training named at its end.")
    with reading(folder):
        record = read_json(folder / "run.json")
        if record["format"] > FORMAT:
            raise FacejaxError(
                f"{folder} has run format {record['format']}, and this is {FORMAT}. Upgrade facejax."
            )
    return record


@contextlib.contextmanager
def reading(folder: Path, kinds: tuple[type[Exception], ...] = (Exception,)) -> Iterator[None]:
    """Turns whatever a damaged file makes its reader raise into one message."""
    try:
        yield
    except FacejaxError:
        raise
    except kinds as error:
        raise FacejaxError(
            f"The run in {folder} is damaged ({error}). Copy it again, or train into a new --workdir."
        ) from error


def check_finished(folder: Path) -> None:
    _read_record(folder)
    if not (folder / "metrics.json").is_file():
        raise FacejaxError(f"The run in {folder} has not finished. Repeat its training command to resume it.")


def write_card(folder: Path, card: Card, fitted: Fitted) -> None:
    write_json(folder / "fitted.json", dataclasses.asdict(fitted))
    write_json(folder / "model.json", {**dataclasses.asdict(card), "schema": schema_to_json(card.schema)})


def read_card(folder: Path) -> Card:
    check_finished(folder)
    if (folder / DETECTOR).is_file():
        raise FacejaxError(
            f"{folder} holds a face detector, which gives no labels. Use it with `facejax detect --model "
            f"{folder}`. Its score is in its report.html, and `--config suite_hog` compares detectors."
        )
    with reading(folder):
        stored = read_json(folder / "model.json")
        preparation = Preparation(**stored["preparation"])
        if preparation.height not in SIDES or preparation.width not in SIDES:
            raise ValueError(f"an input of {preparation.height}x{preparation.width}")
        return Card(**{**stored, "schema": schema_from_json(stored["schema"]), "preparation": preparation})


def read_fitted(folder: Path) -> Fitted:
    check_finished(folder)
    with reading(folder):
        return Fitted(**read_json(folder / "fitted.json"))


def remember(folder: Path, name: str, value: Any) -> Any:
    """Keeps a choice that depends on the machine, and gives back what the first attempt's first host made."""
    path = folder / "choices.json"
    choices = read_json(path) if path.is_file() else {}
    if name not in choices:
        choices[name] = hosts.gather(value)[0]
        write_json(path, choices)
    return choices[name]
