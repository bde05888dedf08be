"""Types, unknown ranks, `debugging` and `config`, against what holds on TensorFlow 2.22."""

import copy
import pickle

import numpy as np
import pytest

import edgeflow as tf
from edgeflow.config import PhysicalDevice
from support.tensorflow_checks import ASSERTIONS, SHAPES, VALUES, passes

CPU = PhysicalDevice("/physical_device:CPU:0", "CPU")
GPU = PhysicalDevice("/physical_device:GPU:0", "GPU")


@pytest.mark.parametrize("name", VALUES)
def test_values_are_tensorflows(name, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)  # no JAX, so no GPU
    values, expected = VALUES[name]
    assert values(tf) == expected


@pytest.mark.parametrize("name", ["float32", "float64", "int8", "uint64", "bool"])
def test_a_type_still_serves_as_numpys(name):
    ours, numpys = getattr(tf, name), np.dtype(name)
    assert ours == numpys and numpys == ours and ours == numpys.type and ours == name
    assert ours != np.int16 and np.dtype("int16") != ours and ours != tf.int16
    assert {numpys: 1}[ours] == {ours: 1}[numpys] == 1
    assert isinstance(ours, np.dtype) and np.issubdtype(ours, numpys.type)
    assert np.zeros(1, ours).dtype == np.ones(1).astype(ours).dtype == np.result_type(ours) == name
    assert (str(ours), f"{ours}", repr(ours), ours.str) == (name, name, repr(numpys), numpys.str)
    assert pickle.loads(pickle.dumps(ours)) is copy.deepcopy(ours) is ours


def test_only_numbers_have_limits():
    with pytest.raises(TypeError, match="bool has no smallest or largest value"):
        _ = tf.bool.max


def test_a_signature_of_unknown_rank_is_traced_once_for_each_rank():
    total = tf.function(lambda x, y: tf.reduce_sum(x) * y, [tf.TensorSpec(None), tf.TensorSpec([])])
    given = [3, [1, 2], [1, 2, 3], [[1, 2], [3, 4]]]
    assert [float(total(x, y=2)) for x in given] == [6, 6, 12, 20]
    assert total.experimental_get_tracing_count() == 3
    with pytest.raises(TypeError, match="does not fit"):
        total(tf.constant([1]), 2)
    assert total.get_concrete_function()([[[1, 2]]], 2) == 6
    with pytest.raises(ValueError, match="this needs a rank"):
        _ = total.get_concrete_function().variables


def test_an_unknown_rank_is_taken_wherever_a_shape_is_declared():
    rows = tf.data.Dataset.from_generator(lambda: [[1.0]], output_signature=tf.TensorSpec(None))
    assert rows.batch(2).element_spec == tf.TensorSpec([None, None])
    assert tf.ensure_shape([[1]], None).shape == (1, 1)
    words = tf.constant(["a"])
    words.set_shape(None)
    with pytest.raises(ValueError, match=r"the shape \(1,\) is not \(2,\)"):
        words.set_shape([2])


@pytest.mark.parametrize(("name", "good", "bad"), ASSERTIONS)
def test_an_assertion_holds_eagerly_and_in_every_run(name, good, bad):
    check = getattr(tf.debugging, name)
    assert passes(tf, check, *good) and not passes(tf, check, *bad)

    def traced(first, *others):
        return passes(tf, tf.function(lambda x: check(x, *others)), tf.constant(first))

    assert traced(*good) and not traced(*bad)


@pytest.mark.parametrize(("shapes", "patterns", "fits"), SHAPES)
def test_shapes_are_checked_also_where_they_are_free(shapes, patterns, fits):
    def check(*tensors):
        tf.debugging.assert_shapes(zip(tensors, patterns, strict=True))

    traced = tf.function(check, [tf.TensorSpec(None)] * len(shapes))
    tensors = list(map(tf.ones, shapes))
    assert passes(tf, check, *tensors) == passes(tf, traced, *tensors) == fits


def test_a_failed_assertion_shows_the_values_and_assigns_nothing():
    total = tf.Variable([0, 0])

    @tf.function
    def add(x):
        total.assign_add(x)
        tf.assert_equal(x, 1, "ones only")

    add(tf.constant([1, 1]))
    with pytest.raises(ValueError, match=r"ones only: x == y .* 1 of 2 elements: x is 7 where y"):
        add(tf.constant([1, 7]))
    assert total.numpy().tolist() == [1, 1]


def test_an_assertion_in_a_branch_holds_only_when_that_is_taken():
    @tf.function
    def root(x):
        return tf.cond(x > -5, lambda: tf.debugging.check_numerics(x**0.5, "root"), lambda: x)

    with pytest.warns(UserWarning, match="runs eagerly"):
        assert float(root(tf.constant(-9.0))) == -9
    with pytest.raises(ValueError, match="root: the tensor has NaN values"):
        root(tf.constant(-1.0))


def test_a_check_lets_gradients_through_and_is_left_out_of_a_file(tmp_path):
    square = tf.function(lambda x: tf.debugging.check_numerics(x * x, "x"), [tf.TensorSpec([1])])
    x = tf.Variable([3.0])
    with tf.GradientTape() as tape:
        y = square(x)
    assert tape.gradient(y, x).numpy().tolist() == [6]
    tf.convert(square, tmp_path / "square.eflow")
    assert tf.Interpreter(tmp_path / "square.eflow")(np.float32([np.inf])).tolist() == [np.inf]


def test_strings_and_types_are_checked():
    tf.debugging.assert_equal(tf.constant(["a"]), "a")
    tf.debugging.assert_type(tf.ones(1), tf.float32)
    assert not passes(tf, tf.debugging.assert_equal, "a", "b")
    with pytest.raises(TypeError, match="float32, not int32"):
        tf.debugging.assert_type(tf.ones(1), tf.int32)


def test_a_setting_of_devices_that_would_not_hold_is_refused(monkeypatch):
    config, whole = tf.config, tf.config.LogicalDeviceConfiguration()
    monkeypatch.setattr(config, "list_physical_devices", lambda kind=None: [CPU, GPU])
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    config.set_visible_devices(GPU, "GPU")
    config.set_logical_device_configuration(CPU, [whole])
    with pytest.raises(RuntimeError, match="GPU:0 cannot be hidden"):
        config.set_visible_devices([], "GPU")
    with pytest.raises(RuntimeError, match="neither split nor limited"):
        config.set_logical_device_configuration(CPU, [whole, whole])
    with pytest.raises(ValueError, match="always soft"):
        config.set_soft_device_placement(False)
    with pytest.raises(ValueError, match="a setting of GPUs"):
        config.experimental.set_memory_growth(CPU, True)
    with pytest.warns(UserWarning, match="set XLA_PYTHON_CLIENT_PREALLOCATE=false"):
        config.experimental.set_memory_growth(GPU, True)


def test_logging_of_placement_names_the_cpu(capsys):
    tf.debugging.set_log_device_placement(True)
    assert "/device:CPU:0" in capsys.readouterr().err
