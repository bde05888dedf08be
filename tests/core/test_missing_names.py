"""Every public namespace explains a name that it lacks."""

import inspect
import operator
import re
from types import SimpleNamespace

import pytest

import edgeflow as tf
from edgeflow.core.missing import _NEAREST_WAYS

# Names that TensorFlow 2.22 has, and a word of the advice for each.
LACKING = {
    "Graph": "ef.function",
    "SparseTensor": "dense",
    "RaggedTensor": "padded_batch",
    "signal.fft": "rfft",
    "keras.mixed_precision": "float32",
    "io.parse_example": "from_generator",
    "autograph.to_graph": "ef.function",
    "feature_column": "StringLookup",
    "complex64": "no complex type",
    "linalg.eig": "NumPy",
    "distribute.TPUStrategy": "MultiWorkerMirroredStrategy",
    "config.optimizer": "jit_compile",
    "summary.trace_on": "summary.graph",
    "summary.audio": "encode_wav",
    "debugging.enable_check_numerics": "check_numerics on a tensor",
    "test.TestCase": "pytest",
    "keras.optimizers.legacy": "the same name",
    "keras.optimizers.LossScaleOptimizer": "no loss is scaled",
    "keras.optimizers.Muon": "update_step",
    "keras.applications.NASNetLarge": "load_model",
}


def namespaces(path, namespace):
    yield path, namespace
    for name in getattr(namespace, "__all__", None) or vars(namespace):
        member = getattr(namespace, name)
        is_ours = inspect.ismodule(member) and member.__name__.startswith("edgeflow.")
        if is_ours or isinstance(member, SimpleNamespace):
            yield from namespaces(f"{path}.{name}", member)


def test_no_namespace_gives_a_bare_error():
    messages = {}
    for path, namespace in namespaces("tf", tf):
        with pytest.raises(AttributeError) as raised:
            _ = namespace.no_such_name
        messages[path] = str(raised.value)
    assert {"tf.math", "tf.keras.optimizers.schedules", "tf.config.experimental"} <= set(messages)
    bare = [path for path, text in messages.items() if not re.search("edgeflow (has|does)", text)]
    assert bare == ["tf.hub"]  # it is no part of TensorFlow


@pytest.mark.parametrize("path", LACKING)
def test_a_name_that_tensorflow_has_gets_the_nearest_way(path):
    with pytest.raises(AttributeError, match=f"TensorFlow has {path}, .*{LACKING[path]}"):
        operator.attrgetter(path)(tf)


def test_every_entry_of_the_table_has_a_name_that_is_still_lacking():
    unused = [entry for entry in _NEAREST_WAYS if not any(re.fullmatch(entry, x) for x in LACKING)]
    assert unused == []


def test_another_name_gets_the_similar_ones_and_the_way_of_its_kind():
    with pytest.raises(AttributeError, match=r"part of Keras.* are Dense\b.*subclass Layer"):
        _ = tf.keras.layers.Dence
