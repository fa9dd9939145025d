"""Whether the exports of a run agree with `facejax predict` on its test photos, in other environments.

python benchmarks/export.py LABELS.csv --onnx-python PYTHON_WITH_ONNXRUNTIME --timm-python PYTHON_WITH_TIMM
"""

import argparse
import contextlib
import csv
import json
import statistics
import sys
import tempfile
from pathlib import Path

from timing import FACEJAX, run_timed, train_command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--run", type=Path, help="a finished run on the table; by default, rn_mt is trained")
    parser.add_argument("--onnx-python", type=Path, default=Path(sys.executable))
    parser.add_argument("--timm-python", type=Path)
    arguments = parser.parse_args()
    pythons = {"label_onnx.py": arguments.onnx_python, "label_timm.py": arguments.timm_python}
    with tempfile.TemporaryDirectory() as scratch:
        run, folder = arguments.run or Path(scratch) / "run", Path(scratch) / "export"
        if not arguments.run:
            run_timed(train_command("rn_mt", run, data__path=arguments.table))
        timed = run_timed([*FACEJAX, "export", run, "--output", folder])
        print(f"Exported in {timed.seconds:.0f} s.")
        names = [attribute["name"] for attribute in json.loads((run / "model.json").read_text())["schema"]]
        with (run / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
            paths = [arguments.table.absolute().parent / row["path"] for row in csv.DictReader(file)]
        primary_rows: dict[str, dict[str, str]] = {}
        for row in csv.DictReader(run_timed([*FACEJAX, "predict", run, *paths]).output.splitlines()):
            primary_rows.setdefault(row["path"], row)
        expected = [primary_rows[str(path)] for path in paths]
        commands = [[python.absolute(), script, *paths] for script, python in pythons.items() if python]
        with contextlib.chdir(folder):
            for command in commands:
                timed = run_timed(command)
                pairs = list(zip(map(json.loads, timed.output.splitlines()), expected, strict=True))
                same = [ours[name] == theirs[name] for ours, theirs in pairs for name in names]
                keys = [f"{name}_confidence" for name in names]
                gaps = [abs(ours[key] - float(theirs[key])) for ours, theirs in pairs for key in keys]
                # An export has no out-of-distribution detection.
                status_count = sum(
                    ours["status"] == theirs["status"].replace("unfamiliar", "ok") for ours, theirs in pairs
                )
                print(
                    f"{command[1]}: {sum(same)} of {len(same)} labels and {status_count} of {len(pairs)} "
                    f"statuses are those of predict. Confidences differ by {statistics.mean(gaps):.4f} on "
                    f"average, and at most {max(gaps):.3f}. {timed.processor_seconds:.0f} s of CPU time.",
                    flush=True,
                )


if __name__ == "__main__":
    main()
