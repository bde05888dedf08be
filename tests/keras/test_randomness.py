"""Initializers, dropout and augmentation, which no recorded value can stand for."""

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.keras import initializers, layers

IMAGES = np.random.RandomState(0).uniform(0, 255, (2, 5, 5, 3)).astype(np.float32)


@pytest.fixture(autouse=True)
def _seeded():
    ef.random.set_seed(0)


@pytest.mark.parametrize(
    ("name", "variance", "limit"),
    [
        ("glorot_uniform", 2 / (360 + 720), 3**0.5),
        ("glorot_normal", 2 / (360 + 720), 2.28),
        ("he_uniform", 2 / 360, 3**0.5),
        ("he_normal", 2 / 360, 2.28),
        ("lecun_uniform", 1 / 360, 3**0.5),
        ("lecun_normal", 1 / 360, 2.28),
        ("random_uniform", 0.1**2 / 12, 3**0.5),
        ("random_normal", 0.05**2, 6),
    ],
)
def test_an_initializer_has_its_variance_and_its_limit_in_deviations(name, variance, limit):
    values = initializers.get(name)((3, 3, 40, 80)).numpy() / variance**0.5
    assert abs(values.mean()) < 0.02 and abs(values.var() - 1) < 0.03
    assert 0.6 * limit < np.abs(values).max() < limit + 1e-4


@pytest.mark.parametrize("shape", [(6, 24), (24, 6)])
def test_orthogonal_matrices(shape):
    q = initializers.Orthogonal(2.0)(shape).numpy()
    np.testing.assert_allclose(q @ q.T if shape[0] == 6 else q.T @ q, 4 * np.eye(6), 0, 1e-5)


def test_dropout_keeps_the_mean_and_draws_anew_in_each_call_of_a_trace():
    layer = layers.Dropout(0.25)
    drop = ef.function(lambda: layer(ef.ones([100, 100]), training=True))
    first, second = drop().numpy(), drop().numpy()
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3])
    assert abs(first.mean() - 1) < 0.02 and abs((first * second).mean() - 1) < 0.03


def test_spatial_dropout_drops_whole_channels():
    y = layers.SpatialDropout2D(0.5)(np.ones((8, 3, 3, 8), np.float32), training=True).numpy()
    assert (y == y[:, :1, :1]).all() and set(y.flat) == {0, 2}


def shifted(mode, **options):
    return np.pad(IMAGES, [(0, 0), (2, 0), (0, 1), (0, 0)], mode, **options)[:, :5, 1:]


def translation(fill_mode):
    return layers.RandomTranslation((0.4, 0.4), (-0.2, -0.2), fill_mode=fill_mode, fill_value=7)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: layers.RandomRotation((0.25, 0.25)), np.rot90(IMAGES, 1, (1, 2))),
        (lambda: translation("reflect"), shifted("symmetric")),
        (lambda: translation("nearest"), shifted("edge")),
        (lambda: translation("wrap"), shifted("wrap")),
        (lambda: translation("constant"), shifted("constant", constant_values=7)),
        (
            lambda: layers.RandomZoom((1.0, 1.0), fill_mode="nearest"),
            IMAGES[:, [0, 0, 2, 4, 4]][:, :, [0, 0, 2, 4, 4]],
        ),
        (lambda: layers.RandomBrightness((0.2, 0.2)), np.minimum(IMAGES + 51, 255)),
        (
            lambda: layers.RandomContrast((0.5, -0.5)),
            (IMAGES + IMAGES.mean((1, 2), keepdims=True)) / 2,
        ),
    ],
)
def test_an_augmentation_by_a_fixed_amount(make, expected):
    np.testing.assert_allclose(ef.function(make().__call__)(IMAGES), expected, 0, 1e-3)
    np.testing.assert_allclose(make()(IMAGES[0]), expected[0], 0, 1e-3)


def test_each_image_is_flipped_or_not_by_itself():
    y = layers.RandomFlip("horizontal")(np.repeat(IMAGES[:1], 200, 0)).numpy()
    kept, flipped = ((y == x).all((1, 2, 3)) for x in (IMAGES[0], IMAGES[0, :, ::-1]))
    assert (kept ^ flipped).all() and 70 < kept.sum() < 130
