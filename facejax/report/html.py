"""Fills a template into one file that fetches nothing."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from facejax.report import findings, wording
from facejax.runtime import caches
from facejax.runtime.storage import atomically

_LONGEST_SIDE = 448


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("facejax.report"),
        autoescape=True,
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(caches.get_writable_directory("compiled"))),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["say"] = wording
    environment.globals["found"] = findings
    environment.filters["data_url"] = _data_url
    text = environment.get_template(template).render(values)
    with atomically(path) as written:
        written.write_text(text, "utf-8", errors="backslashreplace")


def _data_url(pixels: np.ndarray) -> str:
    picture, encoded = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.save(encoded, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
