"""`facejax prepare`: its options, and labelled photos to a TFDS dataset."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from facejax.errors import FacejaxError


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="labelled photos or clips, as for data.path")
    parser.add_argument("--config", default="rn_mt", help="whose input settings to use; by default, rn_mt")
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FOLDER",
        help="write a copy to pass on; by default, it is kept in the cache",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a dataset that is in FOLDER")
    for name, meaning in (
        ("description", "what the data is; by default, its size and columns"),
        ("citation", "how to cite it; by default, a known dataset's own"),
        ("licence", "the terms on which others may use it"),
    ):
        spellings = [f"--{name}", *["--license"] * (name == "licence")]
        parser.add_argument(*spellings, default="", metavar="TEXT", help=meaning)


def write_dataset(
    path: str, config: str, overrides: Sequence[str], output: Path | None, overwrite: bool, **notes: str
) -> None:
    # Here, since every command imports this module for its options.
    from facejax.commands.overrides import apply_overrides
    from facejax.config import load_config
    from facejax.runtime import caches
    from facejax.runtime.outputs import check_writable
    from facejax.runtime.storage import clear_leftovers
    from facejax.stages.leaks import crossing_copies
    from facejax.stages.sides import load_sides
    from tfds_builders.sharing import Notes, check_output, share

    loaded = load_config(config, {"data.path": path})
    if "protocol" not in loaded or "runs" in loaded:
        raise FacejaxError(f"{config} is not the config of one attribute model. Give one such as rn_mt.")
    apply_overrides(loaded, overrides)
    if output:
        check_output(output, overwrite)
        check_writable(output.resolve().parent)
        clear_leftovers(output.resolve().parent)
    elif any(notes.values()):
        raise FacejaxError(
            "A description, citation or licence goes with a copy to pass on. Add --output FOLDER."
        )
    examples = load_sides(loaded).train
    if crossing_copies(examples):
        print(
            "Caution: copies of a photo are under different subjects or splits. A run's report lists them.",
            file=sys.stderr,
        )
    if output:
        check_output(output, overwrite)  # again, as the build may have taken hours
        stated = share(examples.folder, output, Notes(**notes))
        unlicensed = "" if stated.licence else " Its licence field is empty; fill it with --licence."
        print(
            f"The dataset holds the faces, file names, subjects and every column.{unlicensed}",
            file=sys.stderr,
        )
    elif entry := caches.find_containing_entry(examples.folder):
        caches.set_retained(entry, True)  # the user asked for it, and may delete the photos
    print(output or examples.folder)
