"""`facejax predict` with ONNX Runtime in place of the network: the same faces, and a photo on each core."""

import json
import sys
from pathlib import Path

import onnxruntime

from facejax import runs
from facejax.data.schema import columns
from facejax.faces.preparation import decode, prepare_faces
from facejax.media.files import find_images, map_in_threads
from facejax.media.images import a_photo_to_a_core

run, model, folder = map(Path, sys.argv[1:])
card, options = runs.read_card(run), onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model, options)


def label(path: Path) -> list[list[str]]:
    faces = [
        session.run(None, {"images": decode(face)[None]})[0][0]
        for face in prepare_faces(path, card.preparation).inputs
    ]
    parts = list(zip(card.schema, columns(card.schema), strict=True))
    return [[attribute.classes[logits[part].argmax()] for attribute, part in parts] for logits in faces]


with a_photo_to_a_core():
    print(json.dumps([face for faces in map_in_threads(label, find_images(folder)) for face in faces]))
