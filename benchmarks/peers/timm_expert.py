"""What an expert does in PyTorch on a CPU, from files to test accuracy: frozen layers run once, in bfloat16.

`last_stage` trains ResNet-50's last stage on cached activations. `probe` fits logistic regressions on CLIP's
ResNet-50. Both are spared finding faces, the backdrop, validation and a report, which count on our side.
"""

import argparse
import copy
import csv
import json
from collections.abc import Callable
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

BATCH, EPOCHS, PEAK_RATE = 64, 5, 1e-3

Fit = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # training and test rows to test answers


def frozen(network: torch.nn.Module, part: Callable, images: torch.Tensor) -> torch.Tensor:
    network.eval().to(memory_format=torch.channels_last)
    with torch.no_grad(), quickest_precision():
        return torch.cat([part(standardised(network, batch)) for batch in images.split(8)])


def last_stage(images: torch.Tensor, sizes: list[int], labels: torch.Tensor) -> Fit:
    network = timm.create_model("resnet50.tv_in1k", pretrained=True, num_classes=sum(sizes))
    layers = list(network.children())
    cached = frozen(network, torch.nn.Sequential(*layers[:-3]), images)

    def fit(train: torch.Tensor, test: torch.Tensor) -> torch.Tensor:
        top = copy.deepcopy(torch.nn.Sequential(*layers[-3:])).train()

        def heads(batch: torch.Tensor) -> tuple[torch.Tensor, ...]:
            with quickest_precision():
                return (
                    top(cached[batch].contiguous(memory_format=torch.channels_last)).float().split(sizes, 1)
                )

        optimizer = torch.optim.Adam(top.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, EPOCHS * -(-len(train) // BATCH))
        for _ in range(EPOCHS):
            for batch in train[torch.randperm(len(train))].split(BATCH):
                optimizer.zero_grad()
                sum(
                    map(torch.nn.functional.cross_entropy, heads(batch), labels[batch].T, strict=True)
                ).backward()
                optimizer.step()
                schedule.step()
        top.eval()
        with torch.inference_mode():
            return torch.cat(
                [torch.stack([part.argmax(1) for part in heads(rows)], 1) for rows in test.split(BATCH)]
            )

    return fit


def probe(images: torch.Tensor, sizes: list[int], labels: torch.Tensor) -> Fit:
    """At 224 pixels it reads CLIP's embedding, and at another size the last maps, averaged."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    network = timm.create_model("resnet50_clip.openai", pretrained=True)
    part = network if images.shape[1] == 224 else lambda batch: network.forward_features(batch).mean((2, 3))
    features = frozen(network, part, images).float().numpy()

    def fit(train: torch.Tensor, test: torch.Tensor) -> torch.Tensor:
        models = [
            make_pipeline(StandardScaler(), LogisticRegression(C=0.003)).fit(features[train], column[train])
            for column in labels.T
        ]
        return torch.stack([torch.tensor(model.predict(features[test])) for model in models], 1)

    return fit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=["last_stage", "probe"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folds", type=Path, help="a run's predictions.csv, whose folds to use")
    parser.add_argument("--variants", type=Path, help="directories of altered test photos to score too")
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    rows = read_rows(arguments.data)
    names, sizes, labels = read_labels(rows)
    folds = torch.tensor([0 if row["split"] == "test" else -1 for row in rows])
    if arguments.folds:
        theirs = csv.DictReader(arguments.folds.read_text().splitlines())
        fold_of = {row["subject"]: int(row["fold"]) for row in theirs}
        folds = torch.tensor([fold_of[row["subject"]] for row in rows])
    recipe = probe if arguments.recipe == "probe" else last_stage
    images = read_photos(rows, arguments.size)
    if arguments.variants:
        train, test = torch.where(folds != 0)[0], torch.where(folds == 0)[0]
        variants = {"original": images[test]} | read_variants(arguments.variants, test, arguments.size)
        fit = recipe(torch.cat([images[train], *variants.values()]), sizes, labels[train])
        classes = fit(torch.arange(len(train)), len(train) + torch.arange(len(variants) * len(test)))
        accuracies = (classes.view(len(variants), len(test), -1) == labels[test]).double().mean(1).tolist()
        print(
            json.dumps(
                {
                    title: dict(zip(names, row, strict=True))
                    for title, row in zip(variants, accuracies, strict=True)
                }
            )
        )
        return
    fit = recipe(images, sizes, labels)
    hits = [
        fit(torch.where(folds != fold)[0], torch.where(folds == fold)[0]) == labels[folds == fold]
        for fold in range(int(folds.max()) + 1)
    ]
    print(json.dumps(dict(zip(names, torch.cat(hits).double().mean(0).tolist(), strict=True))))


if __name__ == "__main__":
    main()
