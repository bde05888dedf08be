import numpy as np
import pytest

from edgeflow_converter.agreement.whole_answers import gap_of_detections, gap_of_texts


def found(*objects):
    table = np.array(objects, np.float32).reshape(-1, 6)
    return {"classes": table[:, 0].astype(np.int32), "scores": table[:, 1], "boxes": table[:, 2:]}


CAT = (1, 0.9, 0, 0, 100, 50)
DOG = (2, 0.51, 10, 10, 30, 30)


@pytest.mark.parametrize(
    ("got", "error"),
    [
        (found(DOG, CAT), 0),
        (found(CAT), 0.01),
        (found(DOG), 0.4),
        (found(), 0.4),
        (found((3, *CAT[1:]), DOG), 0.4),
        (found((1, 0.8, 0, 0, 100, 50), DOG), 0.1),
        (found((1, 0.9, 0, 5, 100, 50), DOG), 0.05),
        (found(CAT, DOG, (1, 0.7, 0, 0, 100, 50)), 0.2),
    ],
)
def test_the_worst_object_decides(got, error):
    gap = gap_of_detections(got, found(CAT, DOG), threshold=0.5)
    assert gap.error == pytest.approx(error, abs=1e-6)


def test_texts_differ_by_their_share_of_characters():
    assert gap_of_texts(" a cat", "a cat").error == 0
    assert gap_of_texts("a cut", "a cat").error == pytest.approx(0.2)
    assert gap_of_texts("", "a cat").error == 1
