"""RN-MT and RN-Ens: a pretrained ResNet-50 with a head, or a top of its own, for each attribute."""

from pathlib import Path
from typing import TYPE_CHECKING

from ml_collections import ConfigDict

from facejax.networks.model import load_network as load

if TYPE_CHECKING:
    from facejax.methods.contract import Job, Learner

__all__ = ["earlier_runs", "learner", "load"]


def earlier_runs(config: ConfigDict) -> list[Path]:
    return [Path(config.network.start_from).expanduser()] if config.network.start_from else []


def learner(job: Job) -> Learner:
    from facejax.methods.resnet_learner import ResNetLearner  # here, so that `predict` starts quickly

    return ResNetLearner(job)
