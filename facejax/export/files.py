"""The files of an export, by name."""

from pathlib import Path

import onnx

from facejax import runs
from facejax.export import description, detector_graphs, timm_files, vendoring
from facejax.export.scoring import probabilities_of
from facejax.export.translation import to_onnx
from facejax.networks.model import NetworkModel
from facejax.predictor import Predictor
from facejax.runtime.storage import read_json

_HERE = Path(__file__).parent
_DETECTOR_DIRECTORY = "preparation/detector"
_TEMPLATE_NAMES = ("label_onnx.py", "reading.py", f"{_DETECTOR_DIRECTORY}/NOTICE")


def list_file_names() -> list[str]:
    """Every path that `export_files` may return."""
    return ["model.onnx", "README.md", "label_timm.py", *timm_files.NAMES, *build_common_files()]


def build_common_files() -> dict[str, bytes]:
    """The files that do not depend on the run: `preparation/` with its detector, and the ONNX script."""
    licence = (_HERE.parent / "detector/licences/YuNet.txt").read_bytes()
    requirements = "".join(f"{name}\n" for name in vendoring.REQUIREMENTS.values())
    return {
        **vendoring.collect_modules(),
        **{
            f"{_DETECTOR_DIRECTORY}/{name}.onnx": detector_graphs.build_graph(name).SerializeToString()
            for name in detector_graphs.NETWORK_NAMES
        },
        **{path: _read_template(path) for path in _TEMPLATE_NAMES},
        f"{_DETECTOR_DIRECTORY}/LICENSE": licence,
        "requirements.txt": requirements.encode(),
    }


def _read_template(path: str) -> bytes:
    return (_HERE / "templates" / f"{Path(path).name}.txt").read_bytes()


def export_files(run: Path, predictor: Predictor) -> dict[str, bytes]:
    card, model = predictor.card, predictor.model
    size = card.preparation.height, card.preparation.width
    metadata, has_timm = description.metadata(card, predictor.calibration), not timm_files.why_not(model)
    graph = to_onnx(probabilities_of(predictor), "images", (*size, 3))
    onnx.helper.set_model_props(graph, metadata)
    pretrained = model.layout.backbone.repository if isinstance(model, NetworkModel) else ""
    with runs.reading(run):
        text = description.model_card(card, read_json(run / "metrics.json"), pretrained, has_timm)
    files = {"model.onnx": graph.SerializeToString(), "README.md": text.encode(), **build_common_files()}
    if has_timm:
        files |= timm_files.timm_files(model, metadata, size)
        files["label_timm.py"] = _read_template("label_timm.py")
    return files
