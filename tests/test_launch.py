import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

LAUNCH = Path(__file__).parents[1] / "launch"
AWKWARD = ['--config.title=Ann\'s "best" $HOME `id` $(id); a & b', "two  words", "*", "", "a\\b\nc"]
ECHO = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]) + '\\n', end='')"]

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="TPU workers use flock and setsid")


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def program(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{lines}\n")
    path.chmod(0o755)


def test_the_local_launcher_passes_text_on_as_it_is():
    lines = output_of(sys.executable, LAUNCH / "local.py", "2", *ECHO, *AWKWARD).splitlines()
    assert list(map(json.loads, lines)) == [AWKWARD] * 2


def test_the_local_launcher_ends_the_others_when_one_is_killed():
    job = "import os, time; os.kill(os.getpid(), 9) if os.environ['FACEJAX_HOST'] == '1' else time.sleep(999)"
    launcher = [sys.executable, LAUNCH / "local.py", "2", sys.executable, "-c", job]
    assert subprocess.run(launcher, capture_output=True, timeout=500).returncode == 128 + 9


def test_the_slurm_script_passes_on_text_and_the_status(tmp_path):
    program(tmp_path / "srun", 'shift 2; SLURM_NTASKS=1 SLURM_PROCID=0 exec "$@"')
    job = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "1"}
    assert json.loads(output_of(LAUNCH / "slurm.sh", *ECHO, *AWKWARD, env=job)) == AWKWARD
    assert subprocess.run([LAUNCH / "slurm.sh", "sh", "-c", "exit 3"], env=job).returncode == 3


def get_tpu_dry_run_words(*arguments):
    options = ["--dry-run", "--zone=z", "--create", "v5litepod-16", "v2-alpha-tpuv5-lite", "pod", "train"]
    return shlex.split(output_of(sys.executable, LAUNCH / "tpu.py", *options, *arguments, env={"PATH": ""}))


def get_worker_commands(*arguments):
    words = get_tpu_dry_run_words(*arguments)
    return [word.removeprefix("--command=") for word in words if word.startswith("--command=")]


def run_shell(line, directory):
    return subprocess.run(["sh", "-c", line], cwd=directory, capture_output=True, text=True, timeout=120)


def test_tpu_dry_run_prints_commands_without_running_them():
    words = get_tpu_dry_run_words()
    verbs = [words[index + 1] for index, word in enumerate(words) if word == "tpu-vm"]
    assert verbs == ["create", "scp", "ssh", "ssh", "ssh", "ssh"]


@requires_linux
@pytest.mark.parametrize("exit_status", [0, 3])
def test_tpu_job_receives_arguments_and_reports_exit_status(exit_status, tmp_path):
    _, start, follow, check_status = get_worker_commands(*AWKWARD)
    program(tmp_path / "facejax-job/.venv/bin/facejax", f'{shlex.join(ECHO)} "$@"; exit {exit_status}')
    assert run_shell(start, tmp_path).returncode == 0
    followed = run_shell(follow, tmp_path)
    assert (followed.returncode, json.loads(followed.stdout)) == (0, ["train", *AWKWARD])
    assert (run_shell(check_status, tmp_path).returncode == 0) == (exit_status == 0)


@requires_linux
def test_tpu_job_is_detached_and_starts_once(tmp_path):
    install, start, follow, _ = get_worker_commands()
    job_directory = tmp_path / "facejax-job"
    program(
        job_directory / ".venv/bin/facejax",
        "echo started >> starts; until [ -s job.pid ]; do sleep 0.01; done; echo > ready; exec sleep 120",
    )
    os.mkfifo(job_directory / "ready")
    assert [run_shell(start, tmp_path).returncode for _ in range(2)] == [0, 0]
    (job_directory / "ready").read_text()
    assert os.getsid(int((job_directory / "job.pid").read_text())) != os.getsid(0)
    assert run_shell(install, tmp_path).stderr == "A job is running on this worker.\n"
    run_shell(runpy.run_path(str(LAUNCH / "tpu.py"))["STOP"], tmp_path)
    run_shell(follow, tmp_path)
    run_shell(start, tmp_path)
    assert (job_directory / "job.status").read_text() == "143\n"
    assert (job_directory / "starts").read_text() == "started\n"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A copy of the launcher whose .venv has Python 3.15, with a mock uv that logs its subcommands."""
    (tmp_path / "launch").mkdir()
    for name in ("launch/python", ".python-version", "pyproject.toml", "requirements.lock"):
        shutil.copy(LAUNCH.parent / name, tmp_path / name)
    program(tmp_path / ".venv/bin/python", "echo Python 3.15.1")
    program(
        tmp_path / "bin/uv",
        f"""cd {shlex.quote(str(tmp_path))}; echo "$1" >> uv.log
        if [ "$1" = venv ]; then ln -sf {shlex.quote(sys.executable)} .venv/bin/python; fi""",
    )
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.delenv("PYTHON", raising=False)
    return tmp_path


def test_python_launcher_replaces_wrong_venv_and_reinstalls_only_after_changes(checkout):
    def run_launcher():
        (checkout / "uv.log").write_text("")
        assert json.loads(output_of(checkout / "launch/python", *ECHO[1:], *AWKWARD)) == AWKWARD
        return (checkout / "uv.log").read_text().split()

    assert run_launcher() == ["--version", "venv", "pip"]
    assert run_launcher() == []
    (checkout / "requirements.lock").write_text("")
    assert run_launcher() == ["--version", "pip"]


def test_python_launcher_rejects_wrong_python_variable_before_any_change(checkout, monkeypatch):
    monkeypatch.setenv("PYTHON", str(checkout / ".venv/bin/python"))
    result = subprocess.run([checkout / "launch/python"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "Unset PYTHON" in result.stderr
    assert not (checkout / "uv.log").exists()


def test_lock_file_and_python_version_satisfy_pyproject():
    project = tomllib.loads((LAUNCH.parent / "pyproject.toml").read_text())["project"]
    lines = (LAUNCH.parent / "requirements.lock").read_text().splitlines()
    locked = dict(line.split()[0].split("==") for line in lines)
    for requirement in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert locked[requirement.name] in requirement.specifier
    version = (LAUNCH.parent / ".python-version").read_text().strip()
    assert project["requires-python"].startswith(f">={version},")
    assert f"FROM python:{version}-slim" in (LAUNCH / "Dockerfile").read_text()


def test_a_sweep_ends_in_a_comparison(tiny, tmp_path, monkeypatch):
    titles = ["a/b $c", "a b $c"]
    flags = [f"--config.{name}={value}" for name, value in (tiny | {"training.epochs": 0}).items()]
    arguments = ["--config=rn_mt", f"--workdir={tmp_path}", "--vary", "title", *titles, *flags]
    monkeypatch.setattr(sys, "argv", ["sweep.py", *arguments])
    runpy.run_path(str(LAUNCH / "sweep.py"), run_name="__main__")
    assert {json.loads(path.read_text())["title"] for path in tmp_path.glob("*/config.json")} == set(titles)
    table = (tmp_path / "comparison.csv").read_text()
    assert all(path.parent.name in table for path in tmp_path.glob("*/config.json"))
