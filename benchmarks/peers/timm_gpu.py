"""Full fine-tuning and prediction in PyTorch: mixed precision, channels-last and, if asked, torch.compile.

It follows `timm_recipe.py`, keeps the photos on the device, and writes the model and a table of predictions.
"""

import argparse
import csv
import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

BATCH, PEAK_RATE = 64, 5e-4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def read(paths: Sequence[Path], size: int) -> torch.Tensor:
    def one(path: Path) -> np.ndarray:
        with Image.open(path) as image:
            image.draft("RGB", (size, size))
            return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR))

    with ThreadPoolExecutor() as pool:
        return torch.from_numpy(np.stack(list(pool.map(one, paths)))).to(DEVICE)


class Network(torch.nn.Module):
    def __init__(self, name: str, classes: dict[str, list[str]], pretrained: bool) -> None:
        super().__init__()
        self.classes, self.sizes = classes, [len(own) for own in classes.values()]
        self.body = timm.create_model(name, pretrained=pretrained, num_classes=sum(self.sizes))
        for key in ("mean", "std"):
            self.register_buffer(key, 255 * torch.tensor(self.body.pretrained_cfg[key]))
        self.to(DEVICE, memory_format=torch.channels_last)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.autocast(DEVICE, torch.bfloat16):
            return (
                self.body(((images - self.mean) / self.std).permute(0, 3, 1, 2)).float().split(self.sizes, 1)
            )


def fit(network: Network, images: torch.Tensor, labels: torch.Tensor, epochs: int) -> float:
    """Returns the mean seconds of a step in the last epoch."""
    batch_size = min(BATCH, len(images))
    steps = len(images) // batch_size  # whole batches, so that one shape is compiled
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.CyclicLR(
        optimizer, PEAK_RATE / 10, PEAK_RATE, max(1, epochs * steps // 2), cycle_momentum=False
    )
    for _ in range(epochs):
        torch.get_device_module(DEVICE).synchronize()
        started = time.perf_counter()
        for batch in torch.randperm(len(images), device=DEVICE).split(batch_size)[:steps]:
            losses = [
                scores.shape[1] * torch.nn.functional.multi_margin_loss(scores, truth)
                for scores, truth in zip(network(images[batch]), labels[batch].T, strict=True)
            ]
            optimizer.zero_grad()
            torch.stack(losses).mean().backward()
            optimizer.step()
            schedule.step()
    torch.get_device_module(DEVICE).synchronize()
    return (time.perf_counter() - started) / steps


@torch.inference_mode()
def predict(network: Network, paths: Sequence[Path], size: int, output: Path) -> list[list[str]]:
    network.eval()
    answers = []
    for start in range(0, len(paths), 16 * BATCH):  # the device works while the next photos are decoded
        for images in read(paths[start : start + 16 * BATCH], size).split(BATCH):
            whole = torch.cat([images, images.new_zeros(BATCH - len(images), *images.shape[1:])])
            answers.append(torch.stack([part.argmax(1) for part in network(whole)], 1)[: len(images)])
    classes = network.classes.values()
    rows = [[own[at] for own, at in zip(classes, row, strict=True)] for row in torch.cat(answers).tolist()]
    with output.open("w", newline="") as file:
        csv.writer(file).writerows([path, *row] for path, row in zip(paths, rows, strict=True))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("train", "predict"))
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--network", required=True)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    with arguments.table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    names = [name for name in rows[0] if name not in ("path", "subject", "split")]
    classes = {name: sorted({row[name] for row in rows}) for name in names}
    trains = arguments.job == "train"
    # A name with a tag, such as resnet50.tv_in1k, has weights to start from.
    network = Network(arguments.network, classes, pretrained=trains and "." in arguments.network)
    network.compile(disable=not arguments.compile)
    step_seconds = None
    if trains:
        train = [row for row in rows if row["split"] != "test"]
        labels = torch.tensor([[classes[name].index(row[name]) for name in names] for row in train])
        images = read([arguments.table.parent / row["path"] for row in train], arguments.size)
        step_seconds = fit(network, images, labels.to(DEVICE), arguments.epochs)
        torch.save(network.state_dict(), arguments.folder / "model.pt")
        rows = [row for row in rows if row["split"] == "test"]
    else:
        network.load_state_dict(torch.load(arguments.folder / "model.pt"))
    paths = [arguments.table.parent / row["path"] for row in rows]
    answers = predict(network, paths, arguments.size, arguments.folder / f"{arguments.job}.csv")
    accuracy = np.mean(np.array(answers) == [[row[name] for name in names] for row in rows])
    print(json.dumps({"mean_accuracy": accuracy, "step_seconds": step_seconds}))


if __name__ == "__main__":
    main()
