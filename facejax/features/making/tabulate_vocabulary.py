"""Makes `vocabulary/`: for a CLIP transformer, the direction of each word below among its embeddings.

python -m facejax.features.making.tabulate_vocabulary    # needs tokenizers 0.23
"""

import huggingface_hub
import numpy as np
import safetensors.numpy
import tokenizers
from scipy.special import expit, softmax

from facejax.features.sequences import vocabulary_file
from facejax.networks.backbones import BACKBONES, Backbone

# Only what a face does, and nothing about whose it is.
_MOODS = (
    "neutral, calm, happy, joyful, amused, excited, proud, content, sad, miserable, disappointed, hurt, "
    "angry, furious, annoyed, stern, afraid, terrified, worried, nervous, surprised, astonished, shocked, "
    "disgusted, contemptuous, suspicious, confused, thoughtful, bored, tired, embarrassed, shy, serious, "
    "pained, relieved, interested"
)
_ACTIONS = (
    "smiling, grinning, laughing, smirking, frowning, scowling, glaring, staring, crying, pouting, shouting, "
    "talking, gasping, yawning, wincing, sneering, squinting, blinking, raising the eyebrows, "
    "furrowing the brow, opening the eyes wide, closing the eyes, wrinkling the nose, "
    "pressing the lips together, opening the mouth, showing the teeth, looking down, looking up, "
    "looking away, looking at the camera"
)
_PHRASINGS = {
    _MOODS: (
        "a photo of a {} face.",
        "a close-up of a person who looks {}.",
        "a face with a {} expression.",
        "a {} person.",
    ),
    _ACTIONS: (
        "a photo of a face, {}.",
        "a close-up of a person who is {}.",
        "a face that is {}.",
        "a person {}.",
    ),
}
_LAYERS, _HEADS = 12, 8


def _embed_text(weights: dict[str, np.ndarray], tokens: list[int]) -> np.ndarray:
    def norm(values: np.ndarray, name: str) -> np.ndarray:
        centred = values - values.mean(axis=1, keepdims=True)
        scaled = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5)
        return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(values: np.ndarray, prefix: str) -> np.ndarray:
        return values @ weights[f"{prefix}weight"].T + weights[f"{prefix}bias"]

    count = len(tokens)
    hidden = weights["token_embedding.weight"][tokens] + weights["positional_embedding"][:count]
    later = np.triu(np.full((count, count), -np.inf, np.float32), 1)
    for block in (f"transformer.resblocks.{layer}" for layer in range(_LAYERS)):
        mixed = linear(norm(hidden, f"{block}.ln_1"), f"{block}.attn.in_proj_")
        queries, keys, values = mixed.reshape(count, 3, _HEADS, -1).transpose(1, 2, 0, 3)
        attended = softmax(queries @ keys.swapaxes(1, 2) * keys.shape[2] ** -0.5 + later, axis=2) @ values
        hidden += linear(attended.swapaxes(0, 1).reshape(count, -1), f"{block}.attn.out_proj.")
        wide = linear(norm(hidden, f"{block}.ln_2"), f"{block}.mlp.c_fc.")
        hidden += linear(wide * expit(1.702 * wide), f"{block}.mlp.c_proj.")
    return _unit(norm(hidden, "ln_final")[-1] @ weights["text_projection"])


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def tabulate(backbone: Backbone) -> np.ndarray:
    """[embedding, words]. CLIP's last scaling and projection are linear, so they fold into the table."""
    weights_file, tokenizer_file = (
        huggingface_hub.hf_hub_download(backbone.repository, name, revision=backbone.revision)
        for name in (backbone.file, "tokenizer.json")
    )
    weights, tokenizer = (
        safetensors.numpy.load_file(weights_file),
        tokenizers.Tokenizer.from_file(tokenizer_file),
    )

    def embed(phrase: str) -> np.ndarray:
        return _embed_text(weights, tokenizer.encode(phrase).ids)

    words = np.stack(
        [
            _unit(np.sum([embed(each.format(word)) for each in phrasings], axis=0))
            for listed, phrasings in _PHRASINGS.items()
            for word in listed.split(", ")
        ]
    )
    projection = weights["visual.ln_post.weight"][:, None] * weights["visual.proj"]
    return projection @ (words - words.mean(axis=0)).T  # what all the phrases share is just "a face"


if __name__ == "__main__":
    for backbone in BACKBONES.values():
        if backbone.transformer == "clip":
            np.save(vocabulary_file(backbone.name), tabulate(backbone).astype(np.float16))
