"""A temporal convolution or attention over frame embeddings and landmarks, beside a head that is solved."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from ml_collections import ConfigDict

from facejax.data.schema import Schema, label_count
from facejax.faces.tracking import Clip
from facejax.features import motion, sequences
from facejax.features.embeddings import Embedding, embedding_runs, read_embedding
from facejax.features.fisher_vectors import Codebook
from facejax.features.sequences import Projection
from facejax.media.files import map_in_threads
from facejax.methods.contract import Job, Learner
from facejax.methods.temporal_head import Head, Parts
from facejax.networks.layout import Variables
from facejax.networks.model import probabilities
from facejax.networks.running import Encoded
from facejax.networks.temporal import Temporal, decide
from facejax.runtime import devices
from facejax.runtime.storage import flat, nested, read_json, write_json

TAKES_CLIPS = True

_NETWORK_SHARE = 0.1  # beside a head that is fully trusted; its logits are overconfident about new people
_HEAD_SLOPE = 8  # log odds for each unit of the head's estimate


@dataclasses.dataclass(frozen=True)
class Settings:
    kind: str
    width: int
    steps: int
    embedded_frames: int
    trajectories: int


@dataclasses.dataclass(frozen=True, eq=False)
class TemporalModel:
    schema: Schema
    settings: Settings
    embedding: Embedding
    vocabulary: np.ndarray
    projection: Projection
    variables: Variables
    head: Head | None

    def scores(self, clips: Sequence[Clip]) -> np.ndarray:
        if not clips:
            return np.zeros((0, label_count(self.schema)))
        sizes = self.settings.steps, self.settings.embedded_frames
        records = [sequences.encode([clip], self.embedding, self.vocabulary, *sizes) for clip in clips]
        return self.scores_of_encoded(
            np.concatenate(records), lambda row: motion.describe(clips[row], self.settings.trajectories)
        )

    def scores_of_encoded(self, records: Encoded, descriptors: Callable[[int], Parts]) -> np.ndarray:
        """`descriptors` gives those of the trajectories of a record, by its position."""
        network, head = Temporal(self.settings.kind, self.settings.width, label_count(self.schema)), self.head
        logits = network_logits(network, self.variables, self.projection(records)).astype(np.float64)
        if head:
            estimates = map_in_threads(
                lambda row: head(
                    sequences.summaries(records[row]), descriptors(row) if head.codebooks else {}
                ),
                range(len(records)),
            )
            logits = _NETWORK_SHARE**head.trust * logits + _HEAD_SLOPE * head.trust * np.stack(
                list(estimates)
            )
        return probabilities(self.schema, logits)

    def save(self, folder: Path) -> None:
        write_json(folder / "temporal.json", dataclasses.asdict(self.settings))
        self.embedding.save(folder / "embedding")
        tree = {"variables": self.variables, "vocabulary": self.vocabulary, **vars(self.projection)}
        if self.head:
            codebooks = {name: codebook._asdict() for name, codebook in self.head.codebooks.items()}
            tree |= vars(self.head) | {"codebooks": codebooks}
        arrays = {name: np.ascontiguousarray(array) for name, array in flat(tree).items()}
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(arrays))


def network_logits(
    network: Temporal, variables: Variables, inputs: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    return devices.in_batches(functools.partial(decide, network, variables), inputs, cpu_batch_size=4)


def load(folder: Path, schema: Schema) -> TemporalModel:
    tree = nested(safetensors.numpy.load_file(folder / "weights.safetensors"))
    codebooks = {name: Codebook(**arrays) for name, arrays in tree.get("codebooks", {}).items()}
    return TemporalModel(
        schema,
        Settings(**read_json(folder / "temporal.json")),
        read_embedding(folder / "embedding"),
        tree["vocabulary"],
        Projection(tree["means"], tree["axes"]),
        devices.replicate(tree["variables"]),
        Head(codebooks, tree["kernels"], tree["bias"], tree["trust"]) if "bias" in tree else None,
    )


def earlier_runs(config: ConfigDict) -> list[Path]:
    return embedding_runs(config.network.embedding)


def learner(job: Job) -> Learner:
    from facejax.methods.temporal_learner import TemporalLearner  # here, so that `predict` starts quickly

    return TemporalLearner(job)
