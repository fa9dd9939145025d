"""What surrounds every command, so that it runs alike on a laptop and on a cluster."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facejax.errors import FacejaxError
from facejax.runtime import caches, stopping

if TYPE_CHECKING:
    from ml_collections import ConfigDict

_ON_EVERY_HOST = ("train", "predict")
_WRITE_INTO_RUN = ("evaluate", "export")  # unless they have an --output
_FETCHED = ("run", "runs", "model", "data", "path")


def run_command(function: Callable[..., None], options: dict[str, Any]) -> None:
    """Connects the hosts, listens for SIGTERM, and puts local copies in place of gs:// paths."""
    with stopping.at_once(), caches.job_scope(), contextlib.ExitStack() as stack:
        first = True
        if "FACEJAX_HOSTS" in os.environ:
            from facejax.runtime import hosts  # here, so that a command starts quickly

            stack.enter_context(hosts.together())
            first = hosts.is_first()

        def local(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [local(name, each) for each in value]
            if not (address := _address(value)):
                return value
            from facejax.runtime import buckets

            if name == "workdir":
                return stack.enter_context(buckets.mirrored(address)) if first else value
            if name not in _FETCHED:
                raise FacejaxError(f"{address} must be local. Only data and run folders may be in a bucket.")
            holds_results = function.__name__ in _WRITE_INTO_RUN and name == "run" and not options["output"]
            return type(value)(buckets.fetched(address, is_retained=holds_results))

        if first or function.__name__ in _ON_EVERY_HOST:
            function(**{name: local(name, value) for name, value in options.items()})


def fetch_settings(config: ConfigDict) -> None:
    """Points each setting that names a gs:// path at a local copy."""
    from facejax.config import flattened

    for name, value in flattened(config):
        if name.rpartition(".")[2] != "title" and (address := _address(value)):
            from facejax.runtime import buckets

            config.update_from_flattened_dict({name: str(buckets.fetched(address))})


def _address(value: Any) -> str:
    # A Path has lost one of the slashes.
    text = str(value) if isinstance(value, str | Path) else ""
    return f"gs://{text[4:].lstrip('/')}" if text.startswith("gs:/") else ""
