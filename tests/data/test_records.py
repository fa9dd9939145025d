import cv2
import numpy as np
import pytest

from facejax.data.records import Records
from facejax.errors import FacejaxError
from facejax.runtime.storage import write_json


def encoded(suffix, side):
    return cv2.imencode(suffix, np.full((side, side, 3), 90, np.uint8))[1].tobytes()


@pytest.mark.parametrize(
    "content",
    [b"", encoded(".jpg", 32)[:200], encoded(".jpg", 1), encoded(".jpg", 40), encoded(".png", 32)],
    ids=["empty", "cut", "one pixel", "larger", "png"],
)
def test_a_damaged_image_names_its_dataset(tmp_path, monkeypatch, content):
    write_json(tmp_path / "dataset_info.json", {"splits": []})
    records = Records(tmp_path)
    monkeypatch.setattr(records, "encoded", lambda position, _: [encoded(".jpg", 32), content][position])
    assert (records.images([0], ["image"], 32, 32) == 90).all()
    with pytest.raises(FacejaxError, match=f"{tmp_path.name} is damaged"):
        records.images([1], ["image"], 32, 32)
