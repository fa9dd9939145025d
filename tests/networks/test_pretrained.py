import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from facejax.errors import FacejaxError
from facejax.networks.backbones import BACKBONES
from facejax.networks.pretrained import _open_weights

WEIGHTS = safetensors.numpy.save({"kernel": np.arange(100.0)})


def open_truncated_weights(path, monkeypatch, download):
    def get_cached_path(*_, force_download, **__):
        if force_download:
            path.write_bytes(download())
        return str(path)

    path.write_bytes(WEIGHTS[:-8])
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", get_cached_path)
    return _open_weights(BACKBONES["resnet18_imagenet"])


def test_truncated_weights_are_downloaded_again(tmp_path, monkeypatch):
    with open_truncated_weights(tmp_path / "weights", monkeypatch, lambda: WEIGHTS) as file:
        np.testing.assert_array_equal(file.get_tensor("kernel"), np.arange(100.0))


def test_weights_that_cannot_be_repaired_name_the_remedy(tmp_path, monkeypatch):
    def fail_offline():
        raise ConnectionError

    with pytest.raises(FacejaxError, match=r"(?s)are corrupt.*hf download.*--force-download"):
        open_truncated_weights(tmp_path / "weights", monkeypatch, fail_offline)
    with pytest.raises(FacejaxError, match=r"are corrupt.*Delete .*weights"):
        open_truncated_weights(tmp_path / "weights", monkeypatch, lambda: b"")
