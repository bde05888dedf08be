"""`rejection_resample`."""

import numpy as np
import pytest

import edgeflow as tf

rejection_resample = tf.data.experimental.rejection_resample
LABELS = (np.arange(1000) % 5 == 0).astype(np.int32)
DATA = tf.data.Dataset.from_tensor_slices((np.arange(1000), LABELS))


@pytest.mark.parametrize("initial", [[0.8, 0.2], None])
def test_the_common_class_is_thinned_to_its_share(initial):
    resampler = rejection_resample(lambda x, y: y, [0.5, 0.5], initial, seed=0)
    ((classes, (rows, labels)),) = DATA.apply(resampler).batch(1000).as_numpy_iterator()
    assert classes.tolist() == labels.tolist() == LABELS[rows].tolist()
    common, rare = np.bincount(labels)
    assert rare == 200
    assert abs(common - 200) < 50  # four standard deviations of 800 draws at a quarter


def test_bad_shares_and_classes_are_refused():
    with pytest.raises(ValueError, match="target_dist"):
        rejection_resample(lambda x, y: y, [-1, 2])
    with pytest.raises(ValueError, match="2 positive shares"):
        rejection_resample(lambda x, y: y, [0.5, 0.5], [1, 0])
    with pytest.raises(ValueError, match="gave 2, and there are 2 classes"):
        list(DATA.apply(rejection_resample(lambda x, y: x, [0.5, 0.5])))
