"""`facejax predict`: photos or clips to a table of labels."""

import collections
import dataclasses
import sys
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

from facejax.commands.streaming import compute_model_key, stream_table
from facejax.errors import FacejaxError
from facejax.media.files import is_clip_name
from facejax.predictor import Predictor
from facejax.runtime import hosts
from facejax.runtime.journal import Journal, RowBatch, compute_job_key
from facejax.runtime.outputs import guarded

_PHOTOS_PER_HOST, _CLIPS_PER_HOST = 1024, 16  # between two exchanges of rows


def write_labels(
    run: Path, inputs: Sequence[Path], output: Path | None, maps: Path | None, overwrite: bool
) -> None:
    if maps and hosts.count() > 1:
        raise FacejaxError("Each host would number its maps from 1, on its own disk. Use --maps on one host.")
    model_key = compute_model_key(run)  # before the model is read, so that a later change is noticed
    predictor = Predictor(run)
    paths = predictor.sources(inputs)
    columns = predictor.get_columns(paths)
    if not hosts.is_first():
        collections.deque(_predict_on_all_hosts(predictor, paths, 0), maxlen=0)
        return

    def generate_batches(journal: Journal) -> Generator[RowBatch]:
        start = journal.next_input_index
        for batch in (
            predictor.predict_batches(paths, maps, overwrite, start, journal.row_count)
            if hosts.count() == 1
            else _predict_on_all_hosts(predictor, paths, start)
        ):
            cells = [[_format_cell(name, row.get(name)) for name in columns] for row in batch.rows]
            yield dataclasses.replace(batch, rows=cells)

    with guarded([output] if output else [], paths, overwrite):
        job_key = compute_job_key(["predict", model_key, maps and str(maps)], paths)
        status_counts = stream_table(output, columns, job_key, generate_batches)
    if set(status_counts) == {"unreadable"}:
        raise FacejaxError("None of the inputs could be read. Check their paths.")
    if predictor.card.rendered:
        print("Caution: this model was trained on rendered data, not on real photos.", file=sys.stderr)
    if output:
        print(f"Wrote {output}: {', '.join(f'{count:,} {name}' for name, count in status_counts.items())}.")


def _predict_on_all_hosts(predictor: Predictor, paths: Sequence[Path], start: int) -> Iterator[RowBatch]:
    """Each host labels its shard of each block of `paths`. The first host's `start` applies to all."""
    has_clips = any(is_clip_name(path.name) for path in paths)
    block_size = hosts.count() * (_CLIPS_PER_HOST if has_clips else _PHOTOS_PER_HOST)
    for block_start in range(hosts.gather(start)[0], len(paths), block_size):
        block = paths[block_start : block_start + block_size]
        shard = hosts.share(block)
        rows = [row for part in hosts.gather(predictor.predict(shard) if shard else []) for row in part]
        yield RowBatch(rows, block_start + len(block), collections.Counter(row["status"] for row in rows), [])


def _format_cell(column: str, value: Any) -> Any:
    """A predicted number is already rounded as its attribute is."""
    is_rounded = isinstance(value, float) and (column == "time" or column.endswith("_confidence"))
    return f"{value:.4f}" if is_rounded else value
