"""Features from a pretrained network, or from the network of an earlier run."""

import dataclasses
from pathlib import Path

import numpy as np

from facejax import runs
from facejax.errors import FacejaxError
from facejax.media.files import digest
from facejax.networks.backbones import BACKBONES
from facejax.networks.forms import in_form
from facejax.networks.layout import Form, Layout, Tap, frozen_precision, top_variables
from facejax.networks.model import Body, NetworkModel, load_network


@dataclasses.dataclass(frozen=True, eq=False)
class Embedding:
    """Call it on images. `save` and `read_embedding` let a model that uses it stand alone."""

    network: NetworkModel
    key: list[str]  # for `cached_features`

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """[images, features] float32."""
        return self.network.embed(images)

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.network.save(folder)


def read_embedding(folder: Path) -> Embedding:
    return Embedding(load_network(folder, ()), [digest(folder / "weights.safetensors")])


def earlier_run(source: str) -> Path | None:
    """The run that `source` names, if any."""
    return None if source in BACKBONES else Path(source).expanduser()


def embedding_runs(source: str) -> list[Path]:
    """For a method's `earlier_runs(config)`, so that the people of that run are left out of the score."""
    if (run := earlier_run(source)) and not run.is_dir():
        load_embedding(source)  # raises, and lists the names that there are
    return [run] if run else []


def load_embedding(source: str) -> Embedding:
    """`source` is a backbone's name, such as "resnet50_clip", or the folder of a finished ResNet run."""
    run = earlier_run(source)
    if run is None:
        return _pretrained(source)
    if not run.is_dir() or runs.read_card(run).method != "resnet":
        raise FacejaxError(f"{source} is neither an rn_mt or rn_ens run, nor one of {', '.join(BACKBONES)}.")
    with runs.reading(run):
        return read_embedding(run / runs.MODEL)


def _pretrained(name: str) -> Embedding:
    from facejax.networks.pretrained import pretrained_variables  # here, so that `predict` starts quickly
    from facejax.runtime.devices import describe_hardware

    backbone, tap = BACKBONES[name], Tap(stage=4, grid=1)
    hardware, last = describe_hardware(), backbone.layer_count - 1
    precision = frozen_precision(backbone, hardware["precisions"], hardware["platform"])
    layout = Layout(name, last, (tap,), precision, "float32", label_count=1)
    variables = pretrained_variables(backbone)
    frozen = in_form(backbone, variables, Form(precision), range(last))
    body = in_form(backbone, variables, Form(folded=False), range(last, last + 1))
    top = top_variables(
        body, {tap.name: np.zeros((layout.width(tap), 1), np.float32)}, np.zeros(1, np.float32)
    )
    network = NetworkModel((), Body(layout, frozen), {}, [top], [0], {})
    return Embedding(network, [name, backbone.revision, precision])
