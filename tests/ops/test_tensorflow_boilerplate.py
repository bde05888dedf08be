"""The names that programs for TensorFlow use around their real work."""

import logging

import numpy as np
import pytest

import edgeflow as tf


def test_checkpoints_open_by_tensorflows_paths(tmp_path, capsys):
    from edgeflow.python import pywrap_tensorflow
    from edgeflow.python.tools.inspect_checkpoint import print_tensors_in_checkpoint_file

    path = tf.train.Checkpoint(v=tf.Variable([1.5, 2.5])).save(tmp_path / "step")
    print_tensors_in_checkpoint_file(file_name=path, tensor_name="", all_tensors=True)
    assert "[1.5 2.5]" in capsys.readouterr().out
    for module in pywrap_tensorflow, tf.compat.v1.train:
        assert [2] in map(
            list, module.NewCheckpointReader(path).get_variable_to_shape_map().values()
        )


@pytest.mark.parametrize(
    ("lookup", "message"),
    [
        (lambda: tf.sparse, "TensorFlow has sparse, and edgeflow does not: there are no sparse"),
        (lambda: tf.compat.v1.Session, "use eager tensors and ef.function"),
        (lambda: tf.data.TFRecordDataset, "use Dataset.from_generator"),
        (lambda: tf.image.resise, "The nearest names are resize"),
    ],
)
def test_a_missing_name_gets_the_nearest_way(lookup, message):
    with pytest.raises(AttributeError, match=message):
        lookup()


def test_python_functions_run_for_each_element_of_a_map():
    def pair(n):
        return n.numpy() * 2, "x" * int(n)

    def mapped(n):
        double, text = tf.py_function(pair, [n], [tf.int64, tf.string])
        double.set_shape([])
        return tf.numpy_function(np.negative, [double], tf.int64), text

    elements = tf.data.Dataset.range(3).map(mapped).as_numpy_iterator()
    assert list(elements) == [(0, b""), (-2, b"x"), (-4, b"xx")]


def test_set_shape_checks():
    with pytest.raises(ValueError, match=r"the shape \(2,\) is not \(3,\)"):
        tf.zeros([2]).set_shape([3])


def test_a_mirrored_strategy_has_one_replica():
    strategy = tf.distribute.MirroredStrategy()
    with strategy.scope():
        total = strategy.reduce("SUM", strategy.run(tf.square, (tf.constant([1.0, 2.0]),)), axis=0)
    assert (strategy.num_replicas_in_sync, float(total)) == (1, 5.0)
    with pytest.raises(ValueError, match="MultiWorkerMirroredStrategy"):
        tf.distribute.MirroredStrategy(["GPU:0", "GPU:1"])


def test_submodules_are_found_at_any_depth():
    outer, middle, inner = tf.Module(), tf.Module(), tf.Module()
    outer.parts, middle.inner, inner.back = {"a": [middle]}, inner, outer
    assert outer.submodules == (middle, inner)


def test_the_logger_is_pythons():
    assert tf.get_logger() is logging.getLogger("edgeflow")


def test_the_older_names_read_an_image(tmp_path):
    pixels, image = np.arange(18, dtype=np.uint8).reshape(2, 3, 3), tf.keras.preprocessing.image
    tf.keras.utils.save_img(tmp_path / "a.png", pixels, scale=False)
    np.testing.assert_array_equal(image.img_to_array(image.load_img(tmp_path / "a.png")), pixels)
