"""The settings that every experiment has, and how a config is found by its file or its name."""

import dataclasses
import inspect
import os
import runpy
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from facejax.errors import FacejaxError, suggestion


def base_config(title: str = "") -> ConfigDict:
    """docs/configuration.md says what each setting does."""
    return ConfigDict(
        {
            "title": title,
            "seed": 0,
            "data": {
                "path": "",
                "attributes": "",
                "only": "",
                "rendered_people": 30,
                "in_scenes": False,
                "scenes": "",
            },
            "input": {
                "height": 224,
                "width": 224,
                "whiten_backdrop": True,
                "align": "always",
                "eye_height": 0.45,
                "margin": placeholder(float),  # chosen from the training photos
                "border": "white",
                "scene_copies": False,
                "resolution": 0,
                "test_resolution": 0,
                "test_recoloured": False,
                "rate": 0.0,  # frames a second, for clips; 0 means photos
                "landmarks": True,
            },
            "protocol": {
                "name": "auto",
                "folds": 5,
                "min_holdout_count": 500,  # with fewer labelled examples, "auto" cross-validates
                "test_share": 0.2,
                "validation_share": 0.15,
                "by_subject": True,
                "also_by_photo": False,
                "separately": "auto",
            },
            "evaluation": {
                "thresholded": False,
                "show_faces": True,
                "label_check": False,
                "learning_curve": False,
            },
            "method": {"name": ""},
        }
    )


def clip_config(title: str) -> ConfigDict:
    """Five folds by person, on one rendition of the clips, so that methods can share it and be fused."""
    config = base_config(title)
    config.input.update(height=160, width=160, margin=0.1, rate=25.0)
    config.protocol.update(name="kfold", validation_share=0.0)
    return config


def suite_config(runs: Mapping[str, ConfigDict]) -> ConfigDict:
    """Runs by name, which follow the suite's seed and data unless a flag sets a run's own."""
    config = ConfigDict({"seed": 0, "data": {"path": "", "attributes": "", "rendered_people": 30}})
    for run in runs.values():
        run.seed = config.get_oneway_ref("seed")
        for name in config.data:
            run.data[name] = config.data.get_oneway_ref(name)
    config.runs = ConfigDict(runs)
    return config


def _shipped_folder() -> Path:
    package = Path(__file__).parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def shipped_names() -> list[str]:
    return sorted(path.stem for path in _shipped_folder().glob("*.py"))


def split_name(name: str) -> tuple[str, str]:
    """ "configs/rn_mt.py:paper" as the file or name, and the variant."""
    source, colon, variant = name.rpartition(":")
    return (source, variant) if colon and variant.isidentifier() else (name, "")


def load_config(name: str, changes: Mapping[str, Any] | None = None) -> ConfigDict:
    """The config in a Python file, or a shipped one such as "rn_mt", with an optional ":variant".

    `changes` are by dotted name, as in {"data.path": "labels.csv"}.
    """
    source, variant = split_name(name)
    path = Path(source)
    if path.suffix not in ("", ".py"):
        raise FacejaxError(f"{source} cannot be a config. Give a Python file that defines get_config().")
    if not (path.suffix and path.is_file()):
        if path.stem not in shipped_names() or path.parent not in (Path(), Path("configs")):
            raise FacejaxError(f"There is no config {source}. {suggestion(path.stem, shipped_names())}")
        path = _shipped_folder() / f"{path.stem}.py"
    config = _run_config_file(path, variant).lock()
    changes = {key: os.fspath(new) if isinstance(new, Path) else new for key, new in (changes or {}).items()}
    config.update_from_flattened_dict(changes)
    return config


def _run_config_file(path: Path, variant: str) -> ConfigDict:
    try:
        get_config = runpy.run_path(str(path)).get("get_config", lambda *_: None)
        if variant and not inspect.signature(get_config).parameters:
            raise FacejaxError(f"The config {path.stem} has no variants. Leave out ':{variant}'.")
        config = get_config(variant) if variant else get_config()
    except FacejaxError:
        raise
    except Exception as error:  # the user's own code
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        raise FacejaxError(f"{path}{f', line {lines[-1]}' if lines else ''}: {error}") from error
    if not isinstance(config, ConfigDict):
        raise FacejaxError(f"{path} is not a config. It must define get_config(), returning a ConfigDict.")
    return config


def check_variant(variant: str, *known: str) -> None:
    if variant and variant not in known:
        raise FacejaxError(f"This config has no variant {variant!r}. {suggestion(variant, known)}")


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every setting under its dotted name."""
    for key, value in settings.items():
        if isinstance(value, Mapping | ConfigDict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def settings_for(kind: type, section: ConfigDict) -> Any:
    """A dataclass filled from the settings that have its fields' names."""
    return kind(**{field.name: section[field.name] for field in dataclasses.fields(kind)})
