"""Other processes for work made of many small steps, in which threads would mostly wait for the GIL.

`multiprocessing` would import the user's script again, or fork a process that has threads.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from facejax.errors import FacejaxError
from facejax.media.files import core_count

Run = Callable[..., Any]  # `run(function, *arguments)`

_CALLS_EACH = 200  # fewer are done before a worker has started
_MEMORY_PER_WORKER = 2**30  # bytes of the machine's; a worker's libraries take about a fifth of that
_WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}  # accelerators are the parent's


def count_workers(call_count: int) -> int:
    """One for each spare core, as far as `call_count` and the machine's memory justify it."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(core_count() - 1, call_count // _CALLS_EACH, memory // _MEMORY_PER_WORKER)


@contextlib.contextmanager
def workers(calls: int, warm_up: Callable[[], Any]) -> Iterator[Run]:
    """For the threads of `map_in_threads`: a call goes to a worker that is ready, or else runs in its thread.

    Functions, arguments and results must pickle. A worker is ready once it has called `warm_up`.
    """
    idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()

    def enlist(worker: subprocess.Popen[bytes]) -> None:
        with contextlib.suppress(FacejaxError):  # the work ended first
            _call(worker, warm_up, ())
            idle.put(worker)

    def run(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            worker = idle.get_nowait()
        except queue.Empty:
            return function(*arguments)
        result, error = _call(worker, function, arguments)
        idle.put(worker)
        if error:
            raise error
        return result

    with contextlib.ExitStack() as stack:
        for _ in range(count_workers(calls)):
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | _WORKER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for this process; a worker ends when its pipe does
            )
            starting = threading.Thread(target=enlist, args=[worker])
            starting.start()
            stack.callback(_dismiss, worker, starting)
        yield run


def _dismiss(worker: subprocess.Popen[bytes], starting: threading.Thread) -> None:
    with contextlib.suppress(BrokenPipeError), worker:
        worker.kill()
        starting.join()


def _call(worker: subprocess.Popen[bytes], function: Any, arguments: Any) -> tuple[Any, Exception | None]:
    assert worker.stdin and worker.stdout
    try:
        pickle.dump((function, arguments), worker.stdin)
        worker.stdin.flush()
        return pickle.load(worker.stdout)
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise FacejaxError(
            "A worker process died, perhaps for lack of memory. Run the same command again."
        ) from error


def _serve() -> None:
    import cv2

    cv2.setNumThreads(1)
    answers = os.dup(1)
    os.dup2(2, 1)  # so that nothing a library prints is taken for an answer
    with contextlib.suppress(EOFError, BrokenPipeError), os.fdopen(answers, "wb") as file:
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                answer = pickle.dumps((function(*arguments), None))
            except Exception as error:
                answer = pickle.dumps((None, error))
            file.write(answer)
            file.flush()


if __name__ == "__main__":
    _serve()
