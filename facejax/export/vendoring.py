"""Copies the preprocessing code of facejax into the package `preparation` of an export.

It is the code that training ran, since a change in twenty pixels can flip a low-margin prediction.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_STANDALONE_DIRECTORY = Path(__file__).with_name("standalone")
# An export has its own entry point, and runs the detector without Numba.
_SUBSTITUTES = {
    "facejax.__init__": _STANDALONE_DIRECTORY / "__init__.py",
    "facejax.detector.backend": _STANDALONE_DIRECTORY / "backend.py",
}
# By import name, the distributions that the copied modules may need.
REQUIREMENTS = {
    "numpy": "numpy",
    "cv2": "opencv-python-headless>=5",  # version 4 interpolates aligned crops differently
    "PIL": "pillow",
    "pillow_heif": "pillow-heif",
}


def collect_modules() -> dict[str, bytes]:
    """By path in the export, every module that `standalone` imports, directly or not, even in a function."""
    files: dict[str, bytes] = {}
    pending = ["facejax.__init__"]
    while pending:
        module = pending.pop()
        path = PurePosixPath("preparation", *module.split(".")[1:]).with_suffix(".py")
        if str(path) not in files:
            source = _get_source_path(module).read_text("utf-8")
            pending += find_imports(module, source)
            relative_import = r"\1from " + "." * module.count(".")
            files[str(path)] = re.sub(r"(?m)^( *)from facejax\b\.?", relative_import, source).encode()
    # Empty, since those of facejax import modules that preprocessing does not need.
    return {str(PurePosixPath(path).with_name("__init__.py")): b"" for path in files} | files


def find_imports(module: str, source: str) -> Iterator[str]:
    """Yields the modules of facejax that the `source` of `module` imports.

    Raises:
        ImportError: For an import that would fail in an export.
    """
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        parent = node.module if isinstance(node, ast.ImportFrom) else None
        for alias in node.names:
            name = f"{parent}.{alias.name}" if parent else alias.name
            library = name.partition(".")[0]
            if library in REQUIREMENTS or library in sys.stdlib_module_names:
                continue
            candidates = (name, parent) if library == "facejax" and parent else ()
            imported = next((path for path in candidates if _get_source_path(path).is_file()), None)
            if imported is None:
                raise ImportError(
                    f"{module} imports {name}, but is copied into exports. It may import only the standard "
                    f"library, {', '.join(REQUIREMENTS)}, and modules of facejax with `from`."
                )
            yield imported


def _get_source_path(module: str) -> Path:
    return _SUBSTITUTES.get(module) or _PACKAGE_DIRECTORY / f"{'/'.join(module.split('.')[1:])}.py"
