import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A part may import those on later lines, and those on its own.
LAYERS = [
    "main __init__",
    "commands",
    "export",
    "experiment predictor",
    "stages",
    "datasets",
    "tfds_builders hog_detector",
    "methods",
    "report",
    "features",
    "training estimators",
    "networks",
    "runs",
    "evaluation",
    "config data",
    "faces detector",
    "kernels",
    "runtime",
    "media",
    "errors exhibits",
]
DEPTHS = {part: depth for depth, line in enumerate(LAYERS) for part in line.split()}


def part_of(module):
    package, *rest = module.split(".")
    return rest[0] if package == "facejax" and rest else package


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_down():
    files = [*ROOT.glob("facejax/**/*.py"), *ROOT.glob("tfds_builders/**/*.py")]
    upward = [
        f"{file.relative_to(ROOT)} imports {module}"
        for file in files
        if file.parent.name != "making"  # scripts that nothing imports
        for module in imported_by(file)
        if module.startswith(("facejax.", "tfds_builders"))
        and DEPTHS[part_of(module)] < DEPTHS[part_of(".".join(file.relative_to(ROOT).with_suffix("").parts))]
    ]
    assert len(files) > 100
    assert upward == []


def test_flags_are_read_before_any_large_library_is_imported():
    code = "import sys, facejax.main; print(*{'jax', 'numpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split() == []
