"""The table of `predict` or `detect`: written as its rows arrive, and resumed after an interruption."""

import collections
import contextlib
import logging
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

from facejax import runs
from facejax.report.tables import write_csv, write_rows
from facejax.runtime.journal import Journal, RowBatch, fingerprint_files, open_journal

logger = logging.getLogger(__name__)


def compute_model_key(run: Path) -> str:
    """Changes whenever a file of the run's model does."""
    run = run.expanduser()
    model_files = sorted(filter(Path.is_file, (run / runs.MODEL).rglob("*")))
    return fingerprint_files([run / "model.json", *model_files])


def stream_table(
    output: Path | None,
    columns: Sequence[str],
    job_key: str,
    generate_batches: Callable[[Journal], Generator[RowBatch]],
) -> collections.Counter[str]:
    """Writes the table to `output`, which appears only when complete, or else prints it.

    `generate_batches` continues from the journal's `next_input_index`. Returns the total of each status.
    """
    with open_journal(output, job_key) as journal, contextlib.closing(generate_batches(journal)) as batches:
        if journal.next_input_index:
            logger.warning("Resuming after %s finished inputs.", f"{journal.next_input_index:,}")

        def generate_rows() -> Iterator[Any]:
            for batch in journal.read_batches():
                yield from batch.rows
            for batch in batches:
                journal.append_batch(batch)
                yield from batch.rows
                sys.stdout.flush()

        if output:
            write_csv(output, columns, generate_rows())
        else:
            write_rows(sys.stdout, columns, generate_rows())
        return journal.status_counts
