"""The last Orbax checkpoint of one network. Only the first host touches it; all must make the same calls."""

import contextlib
import logging
import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as orbax

from facejax.errors import FacejaxError
from facejax.runtime import devices, hosts


def _is_news(record: logging.LogRecord) -> bool:
    """Each of Orbax's threads logs pages about a failed save, which is then raised anyway."""
    return not (record.exc_info and "orbax" in record.pathname)


class Checkpoints:
    """Holds trees of NumPy arrays, which belong to no device. An old one goes once the next is whole."""

    def __init__(self, folder: Path) -> None:
        seconds = os.environ.get("FACEJAX_CHECKPOINT_SECONDS", "300")
        if not seconds.isdecimal():
            raise FacejaxError(f"FACEJAX_CHECKPOINT_SECONDS is {seconds!r}. Give a whole number.")
        self.folder, self._seconds, self._saved_at = folder, int(seconds), time.monotonic()
        self._manager = None
        self._writer = ThreadPoolExecutor(1)
        self._writes: list[Future[None]] = []
        if hosts.is_first():
            folder.mkdir(parents=True, exist_ok=True)
            logging.getLogger("absl").addFilter(_is_news)
            alone = orbax.options.MultiprocessingOptions(active_processes={0} if hosts.count() > 1 else None)
            options = orbax.CheckpointManagerOptions(
                max_to_keep=1, create=False, multiprocessing_options=alone
            )
            handler = orbax.StandardCheckpointHandler(multiprocessing_options=alone)
            self._manager = orbax.CheckpointManager(folder.resolve(), options=options, item_handlers=handler)

    def restore(self, fresh: Any) -> tuple[int, Any]:
        """How many steps were done, and the tree after them; or else 0 and the first host's `fresh`."""
        done, tree = 0, fresh
        if self._manager and (done := self._manager.latest_step() or 0):
            try:
                tree = self._manager.restore(done, args=orbax.args.StandardRestore(fresh))
            except Exception as error:
                raise FacejaxError(
                    f"The checkpoint {self.folder / str(done)} is damaged. Delete it, and run this again."
                ) from error
        return hosts.gather(done)[0], devices.from_first_host(tree)

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._seconds

    def save(self, done: int, tree: Any) -> None:
        """Copies `tree` to the host and writes it in a background thread, so it must not change afterwards.

        It never blocks: a checkpoint that is still queued behind a slow write is replaced by this one.
        """
        if self._manager:
            self._writes = [write for write in self._writes if not write.cancel()]
            while self._writes and self._writes[0].done():
                self._writes.pop(0).result()
            self._writes.append(self._writer.submit(self._write_checkpoint, done, tree))
        self._saved_at = time.monotonic()

    def close(self) -> None:
        """Waits for the last checkpoint, and raises the error of any write that failed."""
        self._writer.shutdown()
        writes, self._writes = self._writes, []
        if self._manager:
            with self._writing():
                self._manager.close()
        for write in writes:
            write.result()

    def _write_checkpoint(self, done: int, tree: Any) -> None:
        assert self._manager
        with self._writing():
            self._manager.save(done, args=orbax.args.StandardSave(jax.device_get(tree)))
            self._manager.wait_until_finished()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # the second is how TensorStore passes on the first
            code = re.search(r"(?:os_error_code='|Errno )(\d+)", str(error))
            raise FacejaxError(
                f"Cannot save a checkpoint in {self.folder}: {os.strerror(int(code[1])) if code else error}. "
                "Put that right, and the same command goes on from the last one."
            ) from error
