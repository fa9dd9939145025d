"""Changes to a config from the command line: --config.NAME=VALUE."""

import argparse
import ast
import json
from collections.abc import Sequence
from typing import Any

from ml_collections import ConfigDict

from facejax.config import flattened
from facejax.errors import FacejaxError, suggestion

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_EXPECTED = {bool: "True or False", int: "a whole number", float: "a number"}


def apply_overrides(config: ConfigDict, arguments: Sequence[str]) -> None:
    flags = {f"--config.{name}": name for name, _ in flattened(config)}
    parser = argparse.ArgumentParser(prog="facejax train", usage=argparse.SUPPRESS, allow_abbrev=False)
    for flag, name in flags.items():
        parser.add_argument(flag, dest=name, nargs="?", default=argparse.SUPPRESS)
    given, unknown = parser.parse_known_args(arguments)
    if unknown:
        flag = unknown[0].partition("=")[0]
        raise FacejaxError(f"This config has no setting {flag}. {suggestion(flag, [*flags, '--workdir'])}")
    for name, text in vars(given).items():
        section, _, key = name.rpartition(".")
        holder = config[section] if section else config
        kind = holder.get_type(key)
        try:
            holder[key] = _parse(kind, text)
        except KeyError, SyntaxError, TypeError, ValueError:
            expected = _EXPECTED.get(kind, f"a value like {holder[key]!r}")
            raise FacejaxError(f"--config.{name} takes {expected}, not {text!r}.") from None


def _parse(kind: type, text: str | None) -> Any:
    if kind is bool:
        return text is None or _TRUTHS[text.casefold()]
    if text is None:
        raise ValueError
    value = kind(text) if kind in (str, int, float) else ast.literal_eval(text)
    json.dumps(value, allow_nan=False)  # a run stores its config
    return tuple(value) if kind is tuple and isinstance(value, list) else value
