import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import orbax.checkpoint as orbax
import pytest

from facejax.config import load_config
from facejax.errors import FacejaxError
from facejax.evaluation import predictions
from facejax.experiment import train_and_evaluate
from facejax.runtime import hosts

LOCAL = Path(__file__).parents[2] / "launch" / "local.py"


def step_losses(run):
    [last] = (run / "checkpoints").iterdir()
    sums = orbax.StandardCheckpointer().restore(last / "default")["sums"]
    return sums[:, 0] / sums[:, 2]


def test_one_device_eight_devices_and_two_processes_agree(tiny, tmp_path):
    settings = tiny | {
        "network.precision": "float32",
        "network.square_root_below": 0,  # its slope near zero amplifies the order of summation
        "training.solve_heads": False,
        "training.update_batch_norm": True,
        "training.batch_size": 16,
        "training.epochs": 2.0,
        "training.peak_rate": 1e-3,
        "evaluation.show_faces": False,
    }
    train_and_evaluate(load_config("rn_mt", settings), tmp_path / "one")
    job = [sys.executable, "-m", "facejax.main", "--config=rn_mt"]
    job += [f"--config.{name}={value}" for name, value in settings.items()]

    def start(name, launcher, devices):
        # A cache of its own, so that it works out its own features.
        own = {"XDG_CACHE_HOME": str(tmp_path / f"{name}-cache"), "JAX_NUM_CPU_DEVICES": str(devices)}
        own |= {"TFDS_DATA_DIR": f"{os.environ['XDG_CACHE_HOME']}/facejax/datasets", "JAX_PLATFORMS": "cpu"}
        own |= {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}  # for time
        return subprocess.Popen([*launcher, *job, f"--workdir={tmp_path / name}"], env=os.environ | own)

    with start("eight", [], 8) as eight, start("two", [sys.executable, LOCAL, "2"], 1) as two:
        assert (eight.wait(), two.wait()) == (0, 0)

    expected, losses = predictions.load(tmp_path / "one/scores.npz"), step_losses(tmp_path / "one")
    assert len(expected.scores) % 8 and len(losses) > 10 and losses[-1] < losses[0]
    metrics = json.loads((tmp_path / "one/metrics.json").read_text())["attributes"]
    for run, devices in ((tmp_path / "eight", 8), (tmp_path / "two", 2)):
        assert json.loads((run / "choices.json").read_text())["hardware"]["devices"] == devices
        np.testing.assert_allclose(step_losses(run), losses, rtol=0, atol=1e-4)
        np.testing.assert_allclose(predictions.load(run / "scores.npz").scores, expected.scores, atol=1e-3)
        for name, found in json.loads((run / "metrics.json").read_text())["attributes"].items():
            assert (found["accuracy"], found["confusion"]) == (
                metrics[name]["accuracy"],
                metrics[name]["confusion"],
            )
        assert len(list((run / "events").iterdir())) == 1


def test_a_half_described_cluster_is_refused_and_a_schedulers_own_variables_start_nothing(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "2")
    assert hosts.connect.__wrapped__() == (0, 1)
    monkeypatch.setenv("FACEJAX_HOSTS", "2")
    with pytest.raises(FacejaxError, match="FACEJAX_HOST "):
        hosts.connect.__wrapped__()


@pytest.mark.parametrize("items", [2, 7])
def test_the_shares_hold_every_item_once(items, monkeypatch):
    joined = []
    for number in range(3):
        monkeypatch.setattr(hosts, "connect", lambda number=number: (number, 3))
        joined += hosts.share(range(items))
    assert joined == list(range(items))
