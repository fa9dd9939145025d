"""Times whole processes, start-up included, for the side-by-side benchmarks."""

import dataclasses
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

FACEJAX = [sys.executable, "-c", "from facejax.main import command; command()"]


@dataclasses.dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float  # peak resident memory
    output: str
    processor_seconds: float


def run_timed(command: Sequence[object], cache: Path | None = None) -> Timed:
    """`cache` stands in for the user's cache folder, except that downloaded weights stay where they are."""
    environment = dict(os.environ)
    if cache:
        user_cache = Path(environment.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        environment.setdefault("HF_HOME", str(user_cache / "huggingface"))
        environment.pop("TFDS_DATA_DIR", None)
        environment["XDG_CACHE_HOME"] = str(cache)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command], stdout=output, stderr=errors, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{errors.read()}")
        gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        return Timed(seconds, gigabytes, output.read(), usage.ru_utime + usage.ru_stime)


def train_command(config: str, workdir: Path, **settings: object) -> list[object]:
    """In a setting's name, `__` stands for the dot."""
    flags = [f"--config.{name.replace('__', '.')}={value}" for name, value in settings.items()]
    return [sys.executable, "-m", "facejax.main", "--config", config, "--workdir", workdir, *flags]
