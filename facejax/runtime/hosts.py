"""One job on several processes. Every host runs the same Python, so all must make these calls in one order.

Without a launcher there is one host, and nothing here imports JAX.
"""

import atexit
import contextlib
import functools
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from facejax.errors import FacejaxError
from facejax.media.files import map_in_threads
from facejax.runtime import stopping

_SILENT_SECONDS = 60  # after which a host counts as dead, and the others end
# A host compiles its inference alone, so it must tune it alone; and it may wait hours for a live one.
_XLA_FLAGS = "--xla_gpu_shard_autotuning=false --xla_cpu_collective_timeout_seconds=604800"
_PIECE = 2**24  # bytes in one exchange, at most


@functools.cache
def connect() -> tuple[int, int]:
    """This host's number, and how many there are. Call it before anything computes with JAX."""
    wanted = os.environ.get("FACEJAX_HOSTS", "1")
    if wanted == "1":
        return 0, 1
    place = {} if wanted == "auto" else _place(wanted)
    os.environ["XLA_FLAGS"] = f"{_XLA_FLAGS} {os.environ.get('XLA_FLAGS', '')}"
    import jax
    from jax.experimental import multihost_utils

    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(
        **place, heartbeat_timeout_seconds=_SILENT_SECONDS, shutdown_timeout_seconds=_SILENT_SECONDS
    )
    # The first exchange has little patience, so it comes now. On CPUs it prints where a table may go.
    output = os.dup(1)
    os.dup2(2, 1)
    multihost_utils.sync_global_devices("connect")
    os.dup2(output, 1)
    os.close(output)
    return jax.process_index(), jax.process_count()


def _place(count: str) -> dict[str, Any]:
    number, address = os.environ.get("FACEJAX_HOST", ""), os.environ.get("JAX_COORDINATOR_ADDRESS", "")
    if not (count.isdecimal() and number.isdecimal() and int(number) < int(count) and ":" in address):
        raise FacejaxError(
            f"FACEJAX_HOSTS is {count!r}. Give a number of hosts, with FACEJAX_HOST (from 0) and "
            "JAX_COORDINATOR_ADDRESS (host:port), or unset it."
        )
    return {
        "coordinator_address": address,
        "num_processes": int(count),
        "process_id": int(number),
        "cluster_detection_method": "deactivate",
    }


def count() -> int:
    return connect()[1]


def is_first() -> bool:
    return connect()[0] == 0


def share[Item](items: Sequence[Item] | np.ndarray) -> Any:
    """This host's stretch of the items. It is empty for some hosts if there are fewer items than hosts."""
    number, hosts = connect()
    return items[len(items) * number // hosts : len(items) * (number + 1) // hosts]


def gather_bytes(own: bytes) -> list[bytes]:
    """What each host passed, in their order."""
    if count() == 1:
        return [own]
    from jax.experimental.multihost_utils import process_allgather

    def exchange(piece: bytes, size: int) -> np.ndarray:
        return process_allgather(np.frombuffer(piece.ljust(size, b"\0"), np.uint8))

    lengths = [int.from_bytes(row.tobytes()) for row in exchange(len(own).to_bytes(8), 8)]
    size = min(_PIECE, max(4096, 1 << max(lengths).bit_length()))  # few sizes, as each is compiled
    pieces = [exchange(own[start : start + size], size) for start in range(0, max(lengths), size)]
    return [
        b"".join(piece[host].tobytes() for piece in pieces)[:length] for host, length in enumerate(lengths)
    ]


def gather(own: Any) -> list[Any]:
    """The JSON value that each host passed, in their order."""
    return [json.loads(each) for each in gather_bytes(json.dumps(own).encode())]


def map_shared[Item](function: Callable[[Item], np.ndarray], items: Sequence[Item]) -> Iterator[np.ndarray]:
    """Like `map_in_threads`, but each item is worked out by one host. Every host gets every result."""
    number, hosts = connect()
    results = map_in_threads(function, items[number::hosts])
    if hosts == 1:
        yield from results
        return
    for _ in range(0, len(items), hosts):
        packed, result = io.BytesIO(), next(results, None)
        if result is not None:
            np.save(packed, result, allow_pickle=False)
        yield from (np.load(io.BytesIO(each)) for each in gather_bytes(packed.getvalue()) if each)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """For a whole program. Only the first host prints, and one that fails leaves at once, ending the rest."""
    if count() == 1:
        yield
        return
    from jax.errors import JaxRuntimeError

    if not is_first():
        logging.getLogger("facejax").setLevel(logging.WARNING)
    try:
        with contextlib.redirect_stdout(sys.stdout if is_first() else io.StringIO()):
            yield
        gather(None)
    except stopping.StoppedTogether:
        gather(None)  # until the first has saved
        raise
    except BaseException as error:
        # Or JAX would wait for the others to finish.
        atexit.register(_leave, stopping.STATUS if isinstance(error, stopping.Stopped) else 1)
        if isinstance(error, JaxRuntimeError | ValueError) and "Gloo" in str(error):
            raise FacejaxError("Another host has ended. The same launch goes on from here.") from error
        raise


def _leave(status: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
