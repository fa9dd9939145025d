"""The published RN-MT recipe in PyTorch and timm at their best CPU settings, from files to test accuracy.

It is spared the range test, the backdrop, validation and a report, all of which count on our side.
"""

import argparse
import json
from pathlib import Path

import timm
import torch
from labelled_photos import (
    quickest_precision,
    read_labels,
    read_photos,
    read_rows,
    read_variants,
    standardised,
)

SIZE, BATCH, PEAK_RATE = 224, 64, 5e-4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--variants", type=Path, help="directories of altered test photos to score too")
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)

    rows = read_rows(arguments.table)
    images, (names, sizes, labels) = read_photos(rows, SIZE), read_labels(rows)
    is_test = torch.tensor([row["split"] == "test" for row in rows])
    train, test = torch.where(~is_test)[0], torch.where(is_test)[0]

    network = timm.create_model("resnet50.tv_in1k", pretrained=True, num_classes=sum(sizes))
    network = network.to(memory_format=torch.channels_last)

    def heads(batch: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with quickest_precision():
            return network(standardised(network, batch)).float().split(sizes, 1)

    steps = arguments.epochs * -(-len(train) // BATCH)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.CyclicLR(
        optimizer, PEAK_RATE / 10, PEAK_RATE, steps // 2, cycle_momentum=False
    )
    for _ in range(arguments.epochs):
        for batch in train[torch.randperm(len(train))].split(BATCH):
            losses = [
                size * torch.nn.functional.multi_margin_loss(scores, labels[batch, index])
                for index, (size, scores) in enumerate(zip(sizes, heads(images[batch]), strict=True))
            ]
            optimizer.zero_grad()
            torch.stack(losses).mean().backward()
            optimizer.step()
            schedule.step()

    @torch.inference_mode()
    def measure_accuracies(photos: torch.Tensor) -> dict[str, float]:
        answers = [torch.stack([part.argmax(1) for part in heads(batch)], 1) for batch in photos.split(BATCH)]
        return dict(zip(names, (torch.cat(answers) == labels[test]).double().mean(0).tolist(), strict=True))

    network.eval()
    if arguments.variants:
        variants = {"original": images[test]} | read_variants(arguments.variants, test, SIZE)
        print(json.dumps({title: measure_accuracies(photos) for title, photos in variants.items()}))
    else:
        print(json.dumps({"mean_accuracy": sum(measure_accuracies(images[test]).values()) / len(names)}))


if __name__ == "__main__":
    main()
