"""Keras objects restore from the checkpoints that TensorFlow wrote of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import edgeflow as tf
from support.tensorflow_checkpoints import FOLDER, MODELS, X, step

EXPECTED = dict(np.load(FOLDER / "expected.npz"))


def assert_goes_on_as_in_tensorflow(name, model, optimizer):
    assert_allclose(model(X), EXPECTED[f"{name}/outputs"], atol=1e-5)
    step(tf, model, optimizer)
    for place, weight in enumerate(model.get_weights()):
        assert_allclose(weight, EXPECTED[f"{name}/{place}"], atol=1e-5)


@pytest.mark.parametrize("is_built", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_training_goes_on_as_it_did_in_tensorflow(name, is_built):
    model, optimizer = MODELS[name](tf.keras)
    if is_built:
        step(tf, model, optimizer)
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    checkpoint.restore(FOLDER / name).assert_consumed()
    assert_goes_on_as_in_tensorflow(name, model, optimizer)


@pytest.mark.parametrize("is_built", [False, True])
def test_a_compiled_model_at_the_root_restores_its_optimizer(is_built):
    model, optimizer = MODELS["sequential"](tf.keras)
    model.compile(optimizer, "mse")
    if is_built:
        step(tf, model, optimizer)
    tf.train.Checkpoint(model).restore(FOLDER / "root").assert_consumed()
    assert_goes_on_as_in_tensorflow("sequential", model, optimizer)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_restores_without_its_optimizer(name):
    model, _ = MODELS[name](tf.keras)
    tf.train.Checkpoint(model=model).restore(FOLDER / name).expect_partial()
    assert_allclose(model(X), EXPECTED[f"{name}/outputs"], atol=1e-5)


def test_a_variable_is_found_by_a_path_that_it_is_not_stored_under():
    count = tf.Variable(np.int64(0))
    holder = tf.train.Checkpoint(_variables=[count])
    tf.train.Checkpoint(optimizer=holder).restore(FOLDER / "sequential").expect_partial()
    assert count.numpy() == 2


def test_another_model_or_optimizer_is_refused_and_stays_as_it_was():
    model, optimizer = MODELS["recurrent"](tf.keras)
    step(tf, model, optimizer)
    before = model(X)
    with pytest.raises(tf.train.CheckpointError, match="3 layers with weights, not 4"):
        tf.train.Checkpoint(model=model).restore(FOLDER / "sequential")
    with pytest.raises(tf.train.CheckpointError, match="schedule"):
        tf.train.Checkpoint(model=model, optimizer=tf.keras.optimizers.SGD()).restore(
            FOLDER / "recurrent"
        )
    assert_allclose(model(X), before, rtol=0)


def test_the_state_of_a_folder_lists_its_checkpoints(tmp_path):
    assert tf.train.get_checkpoint_state(tmp_path) is None
    folder = FOLDER.parent / "v1_saver"
    state = tf.train.get_checkpoint_state(folder)
    assert state.all_model_checkpoint_paths == [str(folder / f"model.ckpt-{n}") for n in (1, 2)]
    assert state.model_checkpoint_path == str(folder / "model.ckpt-2")


def test_a_weight_that_only_one_side_has_is_named():
    for place, use_bias, message in (
        (0, True, "no value for .*/bias"),
        (-1, False, "/bias is extra"),
    ):
        model, _ = MODELS["sequential"](tf.keras)
        model.layers[place].use_bias = use_bias
        model(X)
        with pytest.raises(tf.train.CheckpointError, match=message):
            tf.train.Checkpoint(model=model).restore(FOLDER / "sequential")
