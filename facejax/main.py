"""Flags in, experiment out: `python -m facejax.main` trains, and `facejax` has every command."""

import argparse
import atexit
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from facejax.commands import entries, launching
from facejax.commands import prepare as prepare_command
from facejax.commands import trajectories as trajectories_command
from facejax.errors import FacejaxError
from facejax.export import command as export_command
from facejax.runtime import stopping


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="facejax", description="Train, evaluate and use face-attribute models."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, output: str = "") -> argparse.ArgumentParser:
        function = getattr(entries, name)
        command = subparsers.add_parser(
            name, help=function.__doc__, description=function.__doc__, allow_abbrev=False
        )
        command.set_defaults(function=function)
        if output:
            command.add_argument("--output", type=Path, help=output)
            command.add_argument(
                "--overwrite",
                action="store_true",
                help="replace earlier images, edited files and files that facejax did not write",
            )
        return command

    train = add("train")
    train.add_argument(
        "--config", required=True, help="a file or a shipped name, such as rn_mt or rn_mt:paper"
    )
    train.add_argument("--workdir", type=Path, help="the run folder; by default, one of its own under runs/")
    train.add_argument("--settings", action="store_true", help="list the config's settings, and stop")
    train.epilog = "Change any setting with --config.NAME=VALUE, as in --config.data.path=labels.csv."

    predict = add("predict", "the CSV file to write; by default, the table is printed")
    predict.add_argument("run", type=Path, metavar="RUN")
    predict.add_argument("inputs", type=Path, nargs="+", metavar="FILE_OR_FOLDER")
    predict.add_argument(
        "--maps", type=Path, metavar="FOLDER", help="draw where the model looked, for each face and attribute"
    )

    detect = add("detect", "the CSV file to write; by default, the table is printed")
    detect.add_argument("inputs", type=Path, nargs="+", metavar="FILE_OR_FOLDER")
    detect.add_argument(
        "--model", type=Path, metavar="RUN", help="a hog_detector run, not the shipped detector"
    )
    detect.add_argument("--threshold", type=float, metavar="T", help="the lowest score to keep")
    detect.add_argument(
        "--annotated", type=Path, metavar="FOLDER", help="write each photo with its faces drawn"
    )
    detect.add_argument("--crops", type=Path, metavar="FOLDER", help="write an aligned crop of each face")

    evaluate = add("evaluate", "the folder for the results; by default, one under RUN/evaluations")
    evaluate.add_argument("run", type=Path, metavar="RUN")
    evaluate.add_argument("--data", required=True, metavar="PATH", help="labelled photos, as for data.path")
    evaluate.add_argument(
        "--new-people",
        action="store_true",
        help="the subjects are other people, even where a name is the same",
    )

    compare = add("compare", "the folder for the page, the CSV and the LaTeX; by default, runs/comparison")
    compare.add_argument("runs", type=Path, nargs="+", metavar="RUN")

    export_command.add_options(add("export", "the folder to write; by default, RUN/export"))
    prepare_command.add_options(add("prepare"))
    trajectories_command.add_options(add("trajectories", "the TSV file to write; by default, it is printed"))
    add("cache").add_argument("action", choices=("list", "clear"))
    return parser


def _log_plainly() -> None:
    news, warnings = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr)
    news.addFilter(lambda record: record.levelno < logging.WARNING)
    warnings.setLevel(logging.WARNING)
    logger = logging.getLogger("facejax")
    logger.handlers, logger.propagate = [news, warnings], False
    logger.setLevel(logging.INFO)


def command(arguments: Sequence[str] | None = None) -> None:
    # Otherwise the collector walks every imported library, often at the start and once more at the end.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    parser = _parser()
    parsed, overrides = parser.parse_known_args(arguments)
    options = vars(parsed)
    function = options.pop("function")
    if function in (entries.train, entries.prepare):
        options["overrides"] = overrides
    elif overrides:
        parser.error(f"unrecognized arguments: {' '.join(overrides)}")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name may hold what the terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    _log_plainly()
    try:
        launching.run_command(function, options)
    except FacejaxError as error:
        sys.exit(f"facejax: {error}")
    except BrokenPipeError:  # the reader of a printed table has ended, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        sys.exit(
            f"facejax: {error.strerror or error}{place}. Put that right, and run the same command again."
        )
    except KeyboardInterrupt as stop:
        resumes = function in (entries.train, entries.predict, entries.detect)
        print(f"facejax: Stopped.{' The same command goes on from here.' * resumes}", file=sys.stderr)
        sys.exit(stopping.STATUS if isinstance(stop, stopping.Stopped) else 130)


if __name__ == "__main__":
    command(["train", *sys.argv[1:]])
