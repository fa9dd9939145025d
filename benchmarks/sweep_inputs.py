"""The sweep's inputs: varied copies of FairFace's training photos, and a clip played over and over."""

import csv
import itertools
from pathlib import Path

import av
import numpy as np
from PIL import Image

from facejax.media.clips import read_clip
from facejax.media.files import map_in_threads


def write_photos(labels: Path, fairface: Path, count: int, side: int = 224, attributes: int = 1) -> None:
    """A label table. Past gender, attributes are random, 2% to 50% positive, with a tenth missing."""
    folder, generator = labels.parent, np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    rows = list(csv.DictReader((fairface / "fairface_label_train.csv").read_text().splitlines()))

    def write(number: int) -> None:
        cut = 4 * (number // len(rows))
        with Image.open(fairface / rows[number % len(rows)]["file"]) as image:
            image.resize((side, side), box=(cut, 0, 224, 224 - cut)).save(folder / f"{number}.jpg")

    list(map_in_threads(write, range(count)))
    shares = np.geomspace(0.02, 0.5, attributes - 1)
    flags = np.where(generator.random((count, len(shares))) < shares, "yes", "no")
    flags[generator.random(flags.shape) < 0.1] = ""
    with labels.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "subject", "split", "gender", *(f"flag {n}" for n in range(len(shares)))])
        for number, own in enumerate(flags):
            person = number % len(rows)
            table.writerow(
                [f"{number}.jpg", person, "train" if person % 4 else "test", rows[person]["gender"], *own]
            )


def write_loop(path: Path, clip: Path, seconds: int) -> None:
    frames = [frame.pixels for frame in read_clip(clip, rate=25)]
    with av.open(path, "w") as container:
        stream = container.add_stream(
            "mpeg4", 25, width=frames[0].shape[1], height=frames[0].shape[0], bit_rate=10**6
        )
        for pixels in itertools.islice(itertools.cycle(frames + frames[::-1]), 25 * seconds):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
