"""Writes one small run of every model type, with the predictions that later releases must reproduce.

It wrote `c865a54/`, and uses that commit's internals. Run it in a checkout of that commit:

    launch/python PATH/TO/generate.py OUTPUT_DIRECTORY

All data is rendered, all backbones are random, and nothing is downloaded.
"""

import contextlib
import gzip
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest import mock

import cv2
import jax
import numpy as np
from orbax.checkpoint import StandardCheckpointer

import facejax
from facejax.faces import tracking
from facejax.main import command
from facejax.media.clips import Frame, read_clip, write_clip
from facejax.methods import resnet_start
from facejax.networks.backbones import BACKBONES, Backbone
from facejax.networks.layout import Form
from facejax.networks.transformer import Transformer
from facejax.training.checkpoints import Checkpoints
from tfds_builders.detection import load_material
from tfds_builders.drawing.portraits import portraits
from tfds_builders.drawing.smiles import smiles

VIT = Backbone("tiny_vit", "", "", depths=(1, 1, 1, 1), width=64, transformer="clip", patch=8, places=6)
NARROW_RESNET = Backbone("narrow_resnet", "", "", depths=(1, 1, 1, 1), width=4)
EMOTIONS = ("neutral", "surprised with open mouth")
KILL_AFTER_STEP = 14  # of 56
# A label is stored only if it is the same for resized copies of the input, whose keypoints differ slightly.
RESIZED_SIDES = (240, 272)
MIN_MARGIN, MAX_CHANGE = 0.05, 0.08  # of its confidence: above chance, and between the copies
BASE_TOLERANCE = 0.03  # for int8 rounding on another processor

PHOTOS = {"data.path": "photos/labels.csv", "evaluation.show_faces": False}
SMALL = PHOTOS | {"input.height": 32, "input.width": 32, "protocol.name": "holdout"}
CLIPS = {"data.rendered_people": 8, "input.height": 64, "input.width": 64, "protocol.folds": 2}
CLIPS |= {"evaluation.show_faces": False}
TEMPORAL = {"network.embedding": "tiny_random", "network.width": 16, "network.steps": 32}
RESNET = {"data.path": "photos/labels.csv", "network.backbone": "tiny_random"}
RESNET |= {"training.epochs": 8, "training.batch_size": 12, "training.range_test_steps": 4}
RUNS = {
    "rn_ens_paper": (
        "rn_ens:paper",
        SMALL
        | {"input.height": 64, "input.width": 64, "network.backbone": NARROW_RESNET.name}
        | {"network.taps": ((1, 4), (4, 1)), "training.epochs": 30, "training.batch_size": 12}
        | {"training.peak_rate": 0.003},
    ),
    "vit": (
        "rn_mt",
        SMALL
        | {"input.height": 64, "input.width": 64, "input.align": "always", "input.margin": 0.0}
        | {"network.backbone": VIT.name, "training.epochs": 0},
    ),
    "lr_mt": ("lr_mt", SMALL),
    "svm_mt": ("svm_mt", SMALL),
    "pose_svm": ("pose_svm", SMALL),
    "fisherfaces": ("fisherfaces", SMALL),
    "eigenfaces": ("eigenfaces", SMALL | {"method.components": 20}),
    "rbf_mixture": (
        "rbf_mixture",
        SMALL
        | {"input.height": 48, "input.width": 48, "method.clusters": (20, 30, 40), "method.components": 20},
    ),
    "features_classifier": ("features_classifier", SMALL | {"method.cell_size": 4, "method.components": 20}),
    "embedding_classifier": (
        "features_classifier",
        SMALL
        | {"input.height": 64, "input.width": 64, "input.margin": 0.0, "method.standardise": True}
        | {"method.features": "embedding", "method.embedding": "tiny_random", "method.components": 20},
    ),
    "openbr": ("openbr", SMALL | {"input.height": 48, "input.width": 48, "method.components": 20}),
    "smile_appearance": ("smile_appearance", CLIPS | {"method.frames": 2, "method.cell_size": 16}),
    "smile_dynamics": ("smile_dynamics", CLIPS | {"method.feature_counts": (5,)}),
    "smile_temporal": ("smile_temporal", CLIPS | TEMPORAL | {"network.trajectories": 200}),
    "smile_attention": ("smile_temporal:attention", CLIPS | TEMPORAL | {"network.trajectories": 0}),
    "smile_trajectories": ("smile_trajectories", CLIPS | {"method.components": 2}),
    "smile_fusion": (
        "smile_fusion",
        CLIPS
        | {"members.network.network.backbone": "tiny_random", "members.network.training.epochs": 0}
        | {"members.dynamics.method.feature_counts": (5,), "method.inner_folds": 2},
    ),
}
# Rounding errors in face tracking grow from frame to frame, and these models overfit to the resulting
# landmark noise. So their scores are stored for a preprocessed clip.
TEMPORAL_RUNS = ("smile_temporal", "smile_attention")
HOG = {"data.rendered_people": 4, "method.negatives": 1500, "method.hard_negatives": 500}


def make_arguments(config, settings):
    return ["train", "--config", config, *(f"--config.{key}={value}" for key, value in settings.items())]


def train_run(name, config, settings):
    if not Path("runs", name, "metrics.json").exists():
        command([*make_arguments(config, settings), "--workdir", f"runs/{name}"])


def train_until_killed():
    save_checkpoint = Checkpoints.save

    def save_then_kill(checkpoints, step, tree):
        save_checkpoint(checkpoints, step, tree)
        if step >= KILL_AFTER_STEP:
            checkpoints.close()
            os.kill(os.getpid(), signal.SIGKILL)

    with mock.patch.object(Checkpoints, "save", save_then_kill):
        command([*make_arguments("rn_mt", RESNET), "--workdir", "unfinished"])


def initialize_vit(backbone):
    module = Transformer(backbone, Form(), 0, backbone.layer_count)
    return jax.device_get(module.init(jax.random.key(0), np.zeros((1, 64, 64, 3), np.float32)))


def write_photos(directory, subject_count, seed):
    Path(directory).mkdir(exist_ok=True)
    lines = ["path,subject,pose,emotion"]
    for portrait in portraits(subject_count, seed):
        if portrait.labels["emotion"] in EMOTIONS:
            Path(directory, portrait.name).write_bytes(portrait.render())
            labels = portrait.labels
            lines.append(f"{portrait.name},{portrait.subject},{labels['pose']},{labels['emotion']}")
    return "\n".join(lines) + "\n"


def write_inputs():
    """Candidate inputs, of subjects that no run is trained on, and resized copies of each."""
    write_photos("inputs", 3, seed=1)
    for smile in smiles(3, seed=1):
        Path("inputs", smile.name).write_bytes(smile.render())
    for side, path in itertools.product(RESIZED_SIDES, list(Path("inputs").iterdir())):
        output = Path("resized", str(side), path.name)
        output.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".jpg":
            cv2.imwrite(output, cv2.resize(cv2.imread(path), (side, side)))
        else:
            frames = (Frame(frame.time, cv2.resize(frame.pixels, (side, side))) for frame in read_clip(path))
            write_clip(output, frames)


def select_predictions(name):
    """For each class that run `name` predicts reliably, the prediction that resizing changes least."""
    predictor = facejax.load(Path("runs", name))
    paths = sorted(Path("inputs").glob("*.mp4" if predictor.card.preparation.rate else "*.jpg"))
    resized = [predictor.predict([f"resized/{side}/{path.name}" for path in paths]) for side in RESIZED_SIDES]
    candidates = []
    for row, *copies in zip(predictor.predict(paths), *resized, strict=True):
        for attribute in predictor.card.schema:
            label, column = row[attribute.name], f"{attribute.name}_confidence"
            change = max(abs(copy[column] - row[column]) for copy in copies)
            if (
                all((copy["status"], copy[attribute.name]) == ("ok", label) for copy in (row, *copies))
                and row[column] - 1 / len(attribute.classes) > MIN_MARGIN + change
                and change < MAX_CHANGE
            ):
                prediction = {"path": row["path"], "attribute": attribute.name, "label": label}
                tolerance = round(BASE_TOLERANCE + 2 * change, 3)
                candidates.append(prediction | {"confidence": row[column], "tolerance": tolerance})
    candidates.sort(key=lambda candidate: candidate["tolerance"])
    best_by_label = {candidate["label"]: candidate for candidate in reversed(candidates)}
    return list(best_by_label.values()) if len(best_by_label) > 1 else candidates[:2]


def score_preprocessed_clip():
    predictors = {name: facejax.load(Path("runs", name)) for name in TEMPORAL_RUNS}
    preparation = predictors[TEMPORAL_RUNS[0]].card.preparation
    prepared = tracking.prepare_clip(Path("inputs/SUB2_quick_onset.mp4"), preparation)
    clip = tracking.decode_clip(**prepared.clip, rate=preparation.rate)
    np.savez_compressed("inputs/preprocessed_clip.npz", **vars(clip))
    return {name: predictor.model.scores([clip]).tolist() for name, predictor in predictors.items()}


def write_dataset():
    command(["prepare", "photos/labels.csv", "--output", "dataset", "--overwrite", "--licence", "Apache-2.0"])
    for path in list(Path("dataset").glob("*.array_record-*")):  # padded with zeros
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        path.unlink()


def remove_unused_files(predictions):
    used = {row["path"] for rows in predictions.values() for row in rows}
    for path in Path("inputs").iterdir():
        if path.suffix != ".npz" and str(path) not in used:
            path.unlink()
    # The names of event files hold the host name. Only an unfinished run reads its checkpoints.
    for path in [Path("resized"), *Path().glob("**/events"), *Path("runs").glob("**/checkpoints")]:
        shutil.rmtree(path)
    for path in list(Path().glob("**/.lock")):
        path.unlink()
    for path in Path("unfinished").glob("**/commit_success.txt"):  # Orbax writes an absolute path there
        path.write_text(path.read_text().replace(f"{Path.cwd()}/", ""))


def main():
    table = write_photos("photos", 10, seed=0)
    Path("photos/labels.csv").write_text(table)
    if not Path("unfinished").exists():
        process = multiprocessing.get_context("spawn").Process(target=train_until_killed)
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    if not Path("runs/rn_mt").exists():
        shutil.copytree("unfinished", "runs/rn_mt")
    train_run("rn_mt", "rn_mt", RESNET)  # resumes the copy
    BACKBONES.update({backbone.name: backbone for backbone in (VIT, NARROW_RESNET)})
    for name, (config, settings) in RUNS.items():
        random_vit = mock.patch.object(resnet_start, "pretrained_variables", initialize_vit)
        with random_vit if name == "vit" else contextlib.nullcontext():
            train_run(name, config, settings)
    train_run("hog_detector", "hog_detector", HOG | {"evaluation.show_faces": False})
    if not Path("dataset").exists():
        write_dataset()

    [final_checkpoint] = Path("runs/rn_mt/checkpoints").resolve().glob("*/default")
    train_losses = StandardCheckpointer().restore(final_checkpoint)["curves"]["train/loss"][1:]

    write_inputs()
    predictions = {name: select_predictions(name) for name in ("rn_mt", *RUNS) if name not in TEMPORAL_RUNS}
    temporal_scores = score_preprocessed_clip()
    remove_unused_files(predictions)
    cv2.imwrite("inputs/scene.png", load_material("", "", 4).test_photos[0])
    [detected] = facejax.detect("inputs/scene.png", model="runs/hog_detector")
    expected = {
        "resume_arguments": make_arguments("rn_mt", RESNET),
        "resumed_train_losses": train_losses.tolist(),
        "detections": {"boxes": detected.boxes.tolist(), "scores": detected.scores.tolist()},
        "temporal_scores": temporal_scores,
        "predictions": predictions,
    }
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])  # so that every stored path is relative
    main()
