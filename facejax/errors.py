"""The one error that users are meant to see."""

import difflib
from collections.abc import Iterable
from pathlib import Path


class FacejaxError(Exception):
    """Bad input. The message names the cause and the remedy; commands print it without a traceback."""


class InvalidJsonError(FacejaxError, ValueError):
    """A JSON file that facejax wrote is truncated or was edited wrongly."""


class UnreadableClip(FacejaxError):
    """`cause` is short, such as "the file is empty", for a row in a table of problems."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.cause}."


def suggestion(name: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest known one, or else a list."""
    by_folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    more = f", and {len(by_folded) - 20} more" if len(by_folded) > 20 else ""
    return f"Choose from: {', '.join(list(by_folded.values())[:20])}{more}."
