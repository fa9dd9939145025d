"""Every command in the manual is parsed and set up. Those of a first run, and the notebook, are run."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from facejax.commands import entries
from facejax.main import command
from tests.files import rows_of

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
_START = r"^    (?:facejax|(?:launch/)?python -m (facejax\.main)) (.*)"


def commands_of(page):
    text = page.read_text().replace("\\\n", "")
    return [
        ["train"] * bool(module) + shlex.split(re.sub(r"\[--.*?\]|\.\.\.", "", rest), comments=True)
        for module, rest in re.findall(_START, text, re.MULTILINE)
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                target
            )


def test_every_command_has_real_options_and_settings(monkeypatch, capsys):
    called = []
    for name in ("predict", "detect", "evaluate", "compare", "export", "prepare", "trajectories", "cache"):
        monkeypatch.setattr(entries, name, lambda **options: called.append(options))
    written = [arguments for page in PAGES for arguments in commands_of(page)]
    for arguments in written:
        command(arguments + ["--settings"] * (arguments[0] == "train"))
    assert len(written) > 20
    assert len(called) + capsys.readouterr().out.count("--config.seed=") == len(written)


def test_a_first_run_from_training_to_export(tiny, photos, tmp_path, monkeypatch):
    shutil.copytree(photos.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for folder in ("new_photos", "photos"):
        Path(folder).mkdir()
        shutil.copy(rows_of(photos)[0]["path"], folder)
    shutil.copy(rows_of(photos)[1]["path"], "more.jpg")
    names = {"RUN": "runs/a", "FILE_OR_FOLDER": "photos", "PATH": "labels.csv"}
    small = [f"--config.{name}={value}" for name, value in tiny.items() if name != "data.path"]
    pages = [
        "README.md",
        *(f"docs/{name}.md" for name in ("predicting", "report", "detection", "export", "data")),
    ]
    for arguments in [each for page in pages for each in commands_of(ROOT / page)][1:]:
        command([names.get(word, word) for word in arguments] + small * (arguments[0] == "train"))
    made = [
        "predicted.csv",
        "maps",
        "runs/a/evaluations",
        "runs/comparison",
        "faces.csv",
        "runs/a/export/model.onnx",
    ]
    assert [name for name in made if not Path(name).exists()] == []


def test_the_notebook(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells, names = json.loads((ROOT / "docs/first_run.ipynb").read_text())["cells"], {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        exec("".join(cell["source"]), names)
        names["settings"] |= {**tiny, "training.epochs": 0.0}
    assert names["row"]["pose"] == names["portrait"].labels["pose"]
