"""A photo as people have it, in a file or in memory, to upright RGB."""

import contextlib
import io
import math
import warnings
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from facejax.errors import FacejaxError

# Pillow knows many more, but some of those hand the file to other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP", "GIF", "PPM")
PIXEL_LIMIT = 250_000_000  # phones take 200 megapixels
_AMPLE_SIDE = 3000

pillow_heif.register_heif_opener()
# Pillow warns above this setting, and refuses above twice it, before it decodes anything.
Image.MAX_IMAGE_PIXELS = PIXEL_LIMIT // 2
# Its other warnings are about damaged metadata, and name no file.
for _category in (Image.DecompressionBombWarning, UserWarning):
    warnings.filterwarnings("ignore", category=_category, module=r"PIL\.")


class UnreadableImage(FacejaxError):
    """The message is a short cause, such as "the file is empty"; the caller says which file or row."""


def read_image(source: Path | bytes, at_least: int | None = None) -> np.ndarray:
    """[height, width, 3] uint8. It may come back smaller, with a longer side of `at_least` or more."""
    return read_scaled(source, at_least)[0]


def read_scaled(source: Path | bytes | np.ndarray, at_least: int | None) -> tuple[np.ndarray, float]:
    """As `read_image`, of arrays too, with the scale of the result to the photo's full size."""
    if isinstance(source, np.ndarray):
        return as_rgb(source), 1.0
    with _opened(source) as image:
        full_side = max(image.size)
        if at_least:
            scale = at_least / full_side
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        ImageOps.exif_transpose(image, in_place=True)
        # Only JPEGs are decoded small, and the arrays of another vast photo would take gigabytes.
        factor = max(image.size) // max(at_least, _AMPLE_SIDE) if at_least else 1
        pixels = as_rgb(_samples(image, factor))
        return pixels, max(pixels.shape[:2]) / full_side


@contextlib.contextmanager
def a_photo_to_a_core() -> Iterator[None]:
    """While our threads share the photos out, OpenCV's own would only spin."""
    theirs = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        if theirs > 1:  # otherwise another of our threads may have come first, and will put it back
            cv2.setNumThreads(theirs)


def read_header(source: Path | bytes) -> tuple[str, int, int]:
    """The format, height and width of a file, without decoding it."""
    with _opened(source) as image:
        return str(image.format), image.height, image.width


@contextlib.contextmanager
def _opened(source: Path | bytes) -> Iterator[Image.Image]:
    try:
        if not (len(source) if isinstance(source, bytes) else source.stat().st_size):
            raise UnreadableImage("the file is empty")
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            yield Image.open(file, formats=FORMATS)
    except UnreadableImage:
        raise
    except Exception as error:  # decoders raise nearly every kind on a damaged file
        raise UnreadableImage(_cause(error)) from error


def from_pillow(image: Image.Image) -> np.ndarray:
    """What `read_image` makes of the same picture as a file."""
    return as_rgb(_samples(ImageOps.exif_transpose(image)))


def as_rgb(array: np.ndarray) -> np.ndarray:
    """Grey or colour, with or without alpha, as 8-bit, 16-bit or floats in 0..1, to RGB uint8 on white."""
    array = np.asarray(array)
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise UnreadableImage(f"a photo is [height, width] or [height, width, 1 to 4], not {array.shape}")
    pixels = _eight_bit(pixels)
    if pixels.shape[2] in (2, 4):
        colour, alpha = pixels[..., :-1], pixels[..., -1:].astype(np.uint16)
        pixels = 255 - (((255 - colour) * alpha + 127) // 255).astype(np.uint8)
    pixels = np.ascontiguousarray(pixels)
    return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def _samples(image: Image.Image, factor: int = 1) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16-bit grey at 255
        return np.array(image).clip(0, 65535).astype(np.uint16)
    if image.mode == "F":
        return np.array(image)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode == "L" else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    return np.array(image.reduce(factor) if factor > 1 else image)


def _eight_bit(pixels: np.ndarray) -> np.ndarray:
    kind = pixels.dtype.kind
    if pixels.dtype == np.uint8:
        return pixels
    if kind == "u" and pixels.itemsize == 2:
        return (pixels >> 8).astype(np.uint8)
    if kind not in "buif":
        raise UnreadableImage(f"pixels must be numbers, not {pixels.dtype}")
    low, high, white = pixels.min(), pixels.max(), 1 if kind in "bf" else 255
    if not 0 <= low <= high <= white:
        raise UnreadableImage(f"{pixels.dtype} pixels must lie in 0..{white}, not {low:g}..{high:g}")
    return np.rint(pixels * np.float32(255 / white)).astype(np.uint8)


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return "there is no such file"
    if isinstance(error, Image.DecompressionBombError):
        return f"the photo is over the limit of {PIXEL_LIMIT // 10**6} megapixels"
    if isinstance(error, UnidentifiedImageError):
        return "the file is damaged, or is not a JPEG, PNG, WebP, HEIC, TIFF, BMP, GIF or PGM/PPM photo"
    if isinstance(error, OSError) and error.strerror:
        return f"the file cannot be read ({error.strerror.lower()})"
    if isinstance(error, MemoryError):
        return "the photo does not fit in memory"
    return "the file is damaged or cut short"
