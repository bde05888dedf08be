"""`image.ssim`, against the numbers of TensorFlow 2.22."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import edgeflow as tf

A = (np.arange(2 * 13 * 14 * 2).reshape(2, 13, 14, 2) * 7 % 256).astype(np.uint8)
B = (A.astype(int) ** 2 % 251).astype(np.uint8) // 4 + A // 2


@pytest.mark.parametrize("ssim", [tf.image.ssim, tf.function(tf.image.ssim)])
def test_ssim_is_tensorflows(ssim):
    assert_allclose(ssim(A, B, 255), [0.7377295, 0.7360313], rtol=1e-5)
    x, y = A[0] / np.float32(255), B[0] / np.float32(255)
    assert_allclose(ssim(x, y, 1.0, 4, 1.0, 0.1, 0.2), 0.7836226, rtol=1e-5)


def test_ssim_refuses_an_image_smaller_than_its_window():
    with pytest.raises(ValueError, match="11 x 11 pixels, not 5 x 14"):
        tf.image.ssim(A[:, :5], B[:, :5], 255)
