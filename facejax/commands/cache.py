"""`facejax cache list` and `facejax cache clear`."""

import datetime
from collections.abc import Sequence

from facejax.runtime import caches
from facejax.runtime.caches import CacheEntry


def print_entries() -> None:
    """Most recently used first. Compiled code, which has many small entries, takes one row."""
    size_limit, entries = caches.get_size_limit(), caches.list_entries()
    groups: dict[str, list[CacheEntry]] = {}
    for entry in reversed(entries):
        groups.setdefault(str(entry.path.parent if entry.kind == "compiled" else entry.path), []).append(
            entry
        )
    print(f"{'KIND':<12}  {'SIZE':>8}  {'LAST USED':<16}  {'STATE':<8}  PATH")
    for path, group in groups.items():
        last_used = datetime.datetime.fromtimestamp(group[0].last_used)
        state = "in use" if any(entry.is_in_use for entry in group) else ""
        state = "retained" if group[0].is_retained else state
        print(
            f"{group[0].kind:<12}  {_format_total(group):>8}  {last_used:%Y-%m-%d %H:%M}  {state:<8}  {path}"
        )
    retained = [entry for entry in entries if entry.is_retained]
    print(
        f"{_format_total([entry for entry in entries if not entry.is_retained])} of "
        f"{_format_size(size_limit)} ({caches.LIMIT_VARIABLE}) in {caches.get_cache_root()}"
        + (f", and {_format_total(retained)} retained." if retained else ".")
    )


def clear_entries() -> None:
    deleted = []
    for entry in caches.list_entries():
        if caches.delete_entry(entry):
            deleted.append(entry)
        elif entry.is_retained:
            print(f"Kept {entry.path}: it may be the only copy. Delete it yourself if you do not need it.")
        else:
            print(f"Kept {entry.path}: {'a running job uses it' if entry.is_in_use else 'it is read-only'}.")
    print(f"Freed {_format_total(deleted)}.")


def _format_total(entries: Sequence[CacheEntry]) -> str:
    return _format_size(sum(entry.byte_count for entry in entries))


def _format_size(byte_count: int) -> str:
    for unit, unit_bytes in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if byte_count >= unit_bytes:
            return f"{byte_count / unit_bytes:.1f} {unit}"
    return f"{byte_count} B"
