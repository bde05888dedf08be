"""Recurrent cells whose inputs, states and outputs are not one row of features."""

import numpy as np
import pytest

import edgeflow as tf
from edgeflow import keras
from edgeflow.keras import layers

ROWS = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
GRIDS = np.arange(36, dtype=np.float32).reshape(2, 3, 2, 3)


class GridSums(layers.Layer):
    state_size = tf.TensorShape([2, 3])

    def call(self, grid, states):
        return states[0] + grid, [states[0] + grid]


class BothSums(layers.Layer):
    state_size = (2, tf.TensorShape([2, 3]))

    def build(self, shapes):
        self.scale = self.add_weight(shapes[1][1:], "ones")

    def call(self, inputs, states):
        sums = states[0] + inputs[0], states[1] + inputs[1] * self.scale
        return sums, sums


def test_a_cell_takes_and_gives_several_tensors_and_learns():
    inputs = [keras.Input((None, 2)), keras.Input((None, 2, 3))]
    model = keras.Model(inputs, layers.RNN(BothSums())(tuple(inputs)))
    rows, grids = model.predict([ROWS, GRIDS], verbose=0)
    np.testing.assert_array_equal(rows, ROWS.sum(1))
    np.testing.assert_array_equal(grids, GRIDS.sum(1))
    model.compile(keras.optimizers.SGD(1.0), lambda _, y: tf.reduce_sum(y))
    model.train_on_batch([ROWS, GRIDS], [rows, grids])
    np.testing.assert_array_equal(model.get_weights()[0], 1 - GRIDS.sum((0, 1)))


@pytest.mark.parametrize("go_backwards", [False, True])
def test_a_masked_step_repeats_every_output(go_backwards):
    mask = np.array([[True, False, True], [False, True, True]])
    layer = layers.RNN(BothSums(), return_sequences=True, go_backwards=go_backwards)
    for found, x in zip(layer([ROWS, GRIDS], mask=mask), (ROWS, GRIDS), strict=True):
        kept = (x.T * mask.T).T
        np.testing.assert_array_equal(found, (kept[:, ::-1] if go_backwards else kept).cumsum(1))


def test_a_stateful_layer_keeps_a_state_of_several_axes():
    layer = layers.RNN(GridSums(), stateful=True)
    layer(GRIDS)
    np.testing.assert_array_equal(layer(GRIDS), 2 * GRIDS.sum(1))
