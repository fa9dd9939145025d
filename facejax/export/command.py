"""`facejax export`: its options, and a run to a folder."""

import argparse
from pathlib import Path

from facejax.errors import FacejaxError


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")


def write_export(run: Path, output: Path | None = None, overwrite: bool = False) -> None:
    # Here, since every command imports this module for its options.
    from facejax import runs
    from facejax.export.files import export_files, list_file_names
    from facejax.export.refusals import check_exportable
    from facejax.export.timm_files import why_not
    from facejax.predictor import Predictor
    from facejax.runtime.outputs import guarded_folder
    from facejax.runtime.storage import atomically

    check_exportable(run, runs.read_card(run))
    folder = output or run / "export"
    if (folder / "run.json").exists():
        raise FacejaxError(f"{folder} is a run, which holds faces. Give --output a folder of its own.")
    names = list_file_names()
    with guarded_folder(folder, names, overwrite=overwrite):
        predictor = Predictor(run)
        files = export_files(run, predictor)
        for name in names:  # so that no mix of two exports is ever left
            (folder / name).unlink(missing_ok=True)
        for name, content in files.items():
            with atomically(folder / name) as written:
                written.write_bytes(content)
    if reason := why_not(predictor.model):
        print(f"There are no files for timm, since {reason}.")
    print(f"Export: {folder}\nModel card: {folder / 'README.md'}")
