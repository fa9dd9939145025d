"""How the PyTorch peers read a label table, or FairFace's download, into memory."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image


def read_rows(data: Path) -> list[dict[str, str]]:
    if data.is_file():
        with data.open(newline="") as file:
            return [{**row, "path": str(data.parent / row["path"])} for row in csv.DictReader(file)]
    return [
        {
            "path": str(data / row["file"]),
            "split": split,
            **{name: row[name] for name in ("age", "gender", "race")},
        }
        for split, name in (("train", "train"), ("test", "val"))
        for row in csv.DictReader((data / f"fairface_label_{name}.csv").read_text().splitlines())
    ]


def read_photo(path: Path | str, size: int) -> np.ndarray:
    with Image.open(path) as image:
        image.draft("RGB", (size, size))
        return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR))


def read_photos(rows: list[dict[str, str]], size: int) -> torch.Tensor:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return torch.from_numpy(np.stack(list(pool.map(lambda row: read_photo(row["path"], size), rows))))


def read_variants(directory: Path, indices: torch.Tensor, size: int) -> dict[str, torch.Tensor]:
    """Reads `INDEX.jpg` for the table's rows at `indices`, from each subdirectory of `directory`."""
    return {
        variant.name: read_photos(
            [{"path": str(variant / f"{index}.jpg")} for index in indices.tolist()], size
        )
        for variant in sorted(directory.iterdir())
    }


def read_labels(rows: list[dict[str, str]]) -> tuple[list[str], list[int], torch.Tensor]:
    """The attributes, their numbers of classes, and [rows, attributes] codes."""
    names = [name for name in rows[0] if name not in ("path", "subject", "split")]
    coded = [np.unique([row[name] for row in rows], return_inverse=True) for name in names]
    return (
        names,
        [len(classes) for classes, _ in coded],
        torch.tensor(np.stack([codes for _, codes in coded], 1)),
    )


def standardised(network: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    """Channels-last, as the network was pretrained."""
    mean, deviation = (255 * torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
    return ((images - mean) / deviation).permute(0, 3, 1, 2)


def quickest_precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())
