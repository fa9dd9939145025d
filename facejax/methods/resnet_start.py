"""The weights that the network starts from: pretrained ones, or those that an earlier run fine-tuned."""

import dataclasses
from pathlib import Path

from facejax import runs
from facejax.errors import FacejaxError
from facejax.media.files import digest
from facejax.networks.layout import Layout, Variables
from facejax.networks.model import load_network
from facejax.networks.pretrained import pretrained_variables


def starting_point(layout: Layout, earlier: list[Path]) -> tuple[Layout, Variables, str]:
    """The layout to use, the whole backbone's variables, and a name that changes whenever they do."""
    if not earlier:
        return layout, pretrained_variables(layout.backbone), layout.backbone.revision
    [run] = earlier
    card = runs.read_card(run)
    if card.method != "resnet":
        raise FacejaxError(f"{run} holds no network. Set network.start_from to an rn_mt or rn_ens run.")
    with runs.reading(run):
        model = load_network(run / runs.MODEL, card.schema)
    if model.layout.backbone_name != layout.backbone_name:
        raise FacejaxError(f"{run} has another backbone. Set network.backbone={model.layout.backbone_name}.")
    variables, top = pretrained_variables(layout.backbone), model.tops[model.top_of[0]]
    # Frozen layers are always the pretrained ones, which int8's ranges were measured on.
    return (
        dataclasses.replace(layout, frozen_layers=min(layout.frozen_layers, model.layout.frozen_layers)),
        {collection: tree | top[collection]["body"] for collection, tree in variables.items()},
        digest(run / runs.MODEL / "weights.safetensors"),
    )
