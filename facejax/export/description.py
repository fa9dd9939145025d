"""What an export says about itself: metadata for programs, and a model card for people.

Each fact is picked by name, since a run's own files also hold paths, subjects and thumbnails.
"""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import jinja2

from facejax.data.schema import columns
from facejax.evaluation.calibration import Calibration
from facejax.faces.alignment import FACE_HEIGHT
from facejax.faces.backdrop import WORKING_SIDE
from facejax.faces.finding import GLANCE_SIDE
from facejax.faces.preparation import Preparation
from facejax.report import wording
from facejax.runs import Card

_OUTPUT = (
    "float32 [photos, labels]. An attribute's classes have the columns from its start up to its stop. "
    "The largest there is the label, and its value the confidence. Its slope and floor are already applied. "
    "An attribute with a scale is ordered, or a number: see read() in reading.py."
)


def preprocessing(preparation: Preparation) -> dict[str, Any]:
    """The fields of `preparation`, which `standalone.prepare` reads, and what they mean in words."""
    side = max(preparation.height, preparation.width, WORKING_SIDE)
    decoded_side = side if preparation.align == "never" else max(side, GLANCE_SIDE)
    return dataclasses.asdict(preparation) | {
        "decoded_side": decoded_side,
        "working_side": side,
        "alignment": _describe_alignment(preparation),
        "steps": _list_steps(preparation, decoded_side, side),
        "code": "prepare(file, preprocessing), in the package preparation beside the model, does all this.",
        "input": "uint8 RGB [photos, height, width, 3], from 0 to 255.",
    }


def _list_steps(preparation: Preparation, decoded_side: int, side: int) -> list[str]:
    """For an aligned face or, where `align` can leave one, for a whole photo."""
    height, width, resolution = preparation.height, preparation.width, preparation.resolution
    is_aligned = preparation.is_aligned
    steps = {
        "Decode to RGB on white, and apply the EXIF orientation.": is_aligned,
        "Find the primary face and its five keypoints, and turn a sideways or upside-down photo "
        "upright.": is_aligned,
        "Decode to upright RGB on white; a JPEG at the smallest of its scales 1/8, 1/4, 1/2 and 1 "
        f"whose longer side is at least {decoded_side}.": not is_aligned,
        f"Resize to a longer side of {side}: OpenCV's INTER_AREA to shrink, INTER_CUBIC to "
        "enlarge.": not is_aligned,
        "Make a plain backdrop white, with whiten() of preparation/faces/backdrop.py. "
        "Without this step, photos on a plain backdrop can get other labels.": preparation.whiten_backdrop,
        f"Resize to a longer side of {resolution}, and back.": resolution > 0
        and (is_aligned or resolution < side),
        f"Crop the aligned face, {width} wide and {height} high, with bilinear interpolation.": is_aligned,
        f"Resize to fit {width} wide and {height} high, and centre on white.": not is_aligned,
        "Encode as JPEG (quality 95, 4:4:4) and decode, as the training photos were.": True,
    }
    return [step for step, applies in steps.items() if applies]


def _describe_alignment(preparation: Preparation) -> str:
    if preparation.align == "never":
        return "The model takes whole photos, framed as its training photos were. It needs no face detector."
    subject = "The primary face"
    if preparation.align == "needed":
        subject = (
            "A photo of one face goes in whole if it has about the framing below: its longer side 2/3 to "
            "3/2 of the square's, the face near the middle and tilted under 25 degrees. In any other photo, "
            "the primary face"
        )
    rotation = (
        "Rotate the square about its centre to the upright photo's axes, so that the head keeps its roll. "
        if preparation.align == "unrotated"
        else ""
    )
    if preparation.border == "slide":
        rotation += "If it passes the photo's edge, move it as slide_into_photo() does. "
    fill = "white" if preparation.border == "white" else "the photo's mirror image"
    return (
        f"{subject} is aligned with the detector in preparation/. Take the longer of two lines: between the "
        "eyes, and from their midpoint to that of the mouth's corners. Take the square in which the face is "
        f"upright, with a side of {FACE_HEIGHT * (1 + 2 * preparation.margin):.3g} such lines, and the eyes' "
        f"midpoint half-way across and {preparation.eye_height:g} of the way down. {rotation}Fill it with "
        f"{fill} beyond the photo, and keep its middle in the proportions "
        f"{preparation.width}:{preparation.height}. Another detector's keypoints can give other labels."
    )


def metadata(card: Card, calibration: Calibration) -> dict[str, str]:
    """Each value is JSON."""
    attributes = [
        {"name": attribute.name, "classes": attribute.classes, "start": part.start, "stop": part.stop}
        | {"slope": slope, "floor": floor}
        | ({"scale": dataclasses.asdict(attribute.scale)} if attribute.scale else {})
        for attribute, part, slope, floor in zip(
            card.schema, columns(card.schema), calibration.slopes, calibration.floors, strict=True
        )
    ]
    facts = {
        "attributes": attributes,
        "preprocessing": preprocessing(card.preparation),
        "output": _OUTPUT,
        "rendered": card.rendered,
    }
    return {name: json.dumps(value) for name, value in facts.items()}


def model_card(card: Card, summary: Mapping[str, Any], pretrained: str, has_timm: bool) -> str:
    """`pretrained` names the weights that training started from, if any."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("facejax.export"), trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["percent"] = lambda share: "n/a" if share is None else f"{share:.1%}"
    environment.globals["say"] = wording
    environment.filters["plain"] = lambda text: " ".join(text.split()).translate(
        {ord(mark): f"\\{mark}" for mark in "\\`*_[]<>|&#"}
    )
    return environment.get_template("card.md").render(
        card=card,
        summary=summary,
        preprocessing=preprocessing(card.preparation),
        pretrained=pretrained,
        has_timm=has_timm,
    )
