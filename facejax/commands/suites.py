"""Several runs in one table: `facejax compare`, and suites that train a source's whole table first."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from ml_collections import ConfigDict

from facejax import runs
from facejax.evaluation import predictions
from facejax.evaluation.comparison import Entry, Published
from facejax.report.comparison import write_comparison
from facejax.runtime import hosts
from facejax.runtime.outputs import check_output_directory, guarded_folder
from facejax.runtime.storage import fingerprint, read_json

logger = logging.getLogger(__name__)

_COMPARISON_FILES = ("comparison.html", "comparison.csv", "comparison.tex")


def compare_runs(folders: Sequence[Path], output: Path, *, overwrite: bool = False) -> str:
    """Writes the comparison into `output`, and gives the text for the terminal."""
    folders = list({folder.resolve(): folder for folder in folders}.values())
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        names = [str(folder) for folder in folders]
    return _compare(_entries(dict(zip(names, folders, strict=True))), output, None, overwrite)


def run_suite(config: ConfigDict, workdir: Path | None, name: str) -> str:
    """With no `workdir`, each run has the folder that it would have alone, so a finished one is reused."""
    from facejax.experiment import train_and_evaluate  # here, so that `compare` starts quickly

    if workdir and hosts.is_first():
        check_output_directory(workdir, _COMPARISON_FILES)
    folders = {}
    for number, (key, member) in enumerate(config.runs.items(), start=1):
        logger.info("\nRun %d of %d: %s", number, len(config.runs), key)
        folders[key] = train_and_evaluate(member, workdir and workdir / key, key).folder
    if not hosts.is_first():
        return ""
    entries = _entries(folders)
    published = None
    if "published" in config and entries[0].summary["data"]["layout"] == config.published.layout:
        published = Published(config.published.source, config.published.figures.to_dict())
    output = workdir or Path("runs") / f"{name}-{fingerprint(list(map(str, folders.values())))[:8]}"
    return "\n" + _compare(entries, output, published)


def _entries(folders: Mapping[str, Path]) -> list[Entry]:
    entries = []
    for name, folder in folders.items():
        runs.read_card(folder)
        with runs.reading(folder):
            entries.append(
                Entry(name, read_json(folder / "metrics.json"), predictions.load(folder / "scores.npz"))
            )
    return entries


def _compare(
    entries: Sequence[Entry], output: Path, published: Published | None, overwrite: bool = False
) -> str:
    with guarded_folder(output, _COMPARISON_FILES, [], overwrite):
        return f"{write_comparison(output, entries, published)}\nComparison: {output / 'comparison.html'}"
