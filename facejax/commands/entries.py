"""What each command does. Each imports only what it needs, so that the others start quickly."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any


def train(config: str, workdir: Path | None, settings: bool, overrides: Sequence[str]) -> None:
    """Train and test a method, or a suite of them, and write a report."""
    from facejax.commands import launching
    from facejax.commands.overrides import apply_overrides
    from facejax.config import flattened, load_config, split_name
    from facejax.runtime import hosts

    loaded = load_config(config)
    apply_overrides(loaded, overrides)
    if settings:
        print(*(f"--config.{name}={value!r}" for name, value in flattened(loaded)), sep="\n")
        return
    if workdir and hosts.is_first() and "runs" not in loaded:  # a suite checks its own files
        from facejax import runs

        runs.check_workdir(workdir.expanduser())
    launching.fetch_settings(loaded)
    source, variant = split_name(config)
    name = "-".join(filter(None, [Path(source).stem, variant]))
    if "pyramid" in (next(iter(loaded.runs.values())) if "runs" in loaded else loaded):
        from facejax.hog_detector.experiment import run

        if hosts.is_first():  # the detector trains on one host
            print(run(loaded, workdir, name))
        return
    if "runs" in loaded:
        from facejax.commands.suites import run_suite

        print(run_suite(loaded, workdir, name))
        return
    from facejax.experiment import train_and_evaluate
    from facejax.report.terminal import answer

    if "candidates" in loaded:
        from facejax.commands.auto import run_auto

        outcome = run_auto(loaded, workdir, name)
    else:
        outcome = train_and_evaluate(loaded, workdir, name)
    print(f"\n{answer(outcome.summary)}\nRun: {outcome.folder}\nReport: {outcome.folder / 'report.html'}")


def predict(**options: Any) -> None:
    """Label photos or clips with a run's model."""
    from facejax.commands.predict import write_labels

    write_labels(**options)


def detect(**options: Any) -> None:
    """Find the faces in photos."""
    from facejax.commands.detect import write_faces

    write_faces(**options)


def evaluate(run: Path, data: str, new_people: bool, output: Path | None, overwrite: bool) -> None:
    """Score a run's model on labelled photos, leaving out the people that it was fitted on."""
    from facejax.commands.evaluate import evaluate_run
    from facejax.report.terminal import answer
    from facejax.runtime.outputs import check_writable

    check_writable(output or run)
    folder, summary = evaluate_run(run, data, output, new_people=new_people, overwrite=overwrite)
    print(f"{answer(summary)}\nReport: {folder / 'report.html'}")


def compare(runs: Sequence[Path], output: Path | None, overwrite: bool) -> None:
    """Put finished runs in one table, with a paired test."""
    from facejax.commands.suites import compare_runs

    print(compare_runs(runs, output or Path("runs/comparison"), overwrite=overwrite))


def export(**options: Any) -> None:
    """Write a run's model as ONNX and for timm, with a model card."""
    from facejax.export.command import write_export

    write_export(**options)


def prepare(**options: Any) -> None:
    """Check labelled photos and build their TFDS dataset, to train on or to pass on."""
    from facejax.commands.prepare import write_dataset

    write_dataset(**options)


def cache(action: str) -> None:
    """List the cached datasets, features and compiled code, or delete those that no job is using."""
    from facejax.commands.cache import clear_entries, print_entries

    if action == "list":
        print_entries()
    else:
        clear_entries()


def trajectories(**options: Any) -> None:
    """Write a clip's dense trajectories, in the columns of the reference tool."""
    from facejax.commands.trajectories import write_trajectories

    write_trajectories(**options)
