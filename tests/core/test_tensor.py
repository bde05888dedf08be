import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import edgeflow as ef


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1, "int32"),
        (2**40, "int64"),
        (1.0, "float32"),
        ([[1, 2.5]], "float32"),
        ([], "float32"),
        (True, "bool"),
        (np.zeros(2), "float64"),
        ([np.zeros(2, np.uint8)], "uint8"),
        (np.zeros(2, ">f4"), "float32"),
    ],
)
def test_constants_take_the_types_of_tensorflow(value, dtype):
    assert ef.constant(value).dtype == dtype


def test_constant_fills_or_reshapes():
    assert ef.constant(7, shape=[1, 2]).numpy().tolist() == [[7, 7]]
    assert ef.constant([1, 2], ef.float32, [2, 1]).numpy().tolist() == [[1.0], [2.0]]


def test_a_tensor_is_not_changed_through_an_array():
    source = np.ones(3, np.float32)
    tensor = ef.constant(source)
    results = [tensor, ef.reshape(source, [3]), ef.identity(source)]
    source[0] = 5
    tensor.numpy()[1] = 5
    assert not np.asarray(tensor).flags.writeable
    assert [x.numpy().tolist() for x in results] == [[1, 1, 1]] * 3


def test_arrays_take_the_tensors_type_and_numpy_functions_give_arrays():
    x = ef.constant([1.0, 4.0])
    for mixed in x + np.ones(2), np.ones(2) + x, np.float64(1) + x:
        assert isinstance(mixed, ef.Tensor)
        assert (mixed.dtype, mixed.numpy().tolist()) == (ef.float32, [2, 5])
    assert np.sqrt(x).tolist() == [1, 2]
    assert (np.mean(x), float(x[1]), f"{x[0]:.2f}", len(x), x != None) == (2.5, 4, "1.00", 2, True)  # noqa: E711
    total = np.zeros(2)
    total += x
    assert total.tolist() == [1, 4]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ef.constant([1]) * 0.5, "not a value of int32"),
        (lambda: ef.constant([1]) + ef.constant([1.0]), "types differ"),
        (lambda: ef.exp("text"), "numbers or bools"),
        (lambda: ef.constant(-1, ef.uint8), "not a value of uint8"),
        (lambda: ef.ones([2])[2], "outside an axis of 2"),
        (lambda: ef.ones([2])[0, 0], "too many indices"),
        (lambda: ef.ones([2, 2])[[0, 1], [0, 1]], "gather_nd"),
        (lambda: ef.ones([2])[0.5], "indices are integers"),
        (lambda: ef.reshape(ef.ones([2]), [None, 1]), "None is not a size"),
        (lambda: ef.split(ef.ones([5]), 2), "do not add up"),
        (lambda: ef.broadcast_to(ef.ones([3]), [1]), "does not broadcast"),
        (lambda: ef.linalg.inv(ef.ones([2, 2])), "not invertible"),
        (lambda: ef.nn.sparse_softmax_cross_entropy_with_logits([2], [[0.0, 0.0]]), "a label"),
        (lambda: ef.nn.sigmoid_cross_entropy_with_logits(ef.ones([2, 1]), ef.ones([2])), "shape"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        mistake()


def test_a_variable_keeps_its_shape_and_type():
    variable = ef.Variable([1.0, 2.0], name="weights")
    before = variable.read_value()
    variable.assign_add([1, 1]).assign_sub(0.5)
    assert (variable.numpy().tolist(), before.numpy().tolist()) == ([1.5, 2.5], [1, 2])
    for wrong in [1.0], ef.constant([1, 2]):
        with pytest.raises(ValueError, match=r'"weights" is float32\[2\]'):
            variable.assign(wrong)
    with pytest.raises(TypeError, match="assign_add"):
        variable += 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_variable_is_independent(clone):
    variable = ef.Variable([1.0], trainable=False, name="v")
    other, tensor = clone([variable, variable + 1])
    other.assign([5])
    assert (float(variable), float(other), float(tensor)) == (1, 5, 2)
    assert (other.name, other.trainable) == ("v", False)


def test_a_module_finds_each_variable_once():
    inner, outer = ef.Module(), ef.Module()
    inner.weights, inner.steps = ef.Variable(1.0), ef.Variable(0, trainable=False)
    inner.parent, outer.parts, outer.tied = outer, {"a": [inner]}, inner.weights
    assert list(map(id, outer.variables)) == [id(inner.weights), id(inner.steps)]
    assert list(map(id, outer.trainable_variables)) == [id(inner.weights)]


def test_importing_loads_no_heavy_package():
    code = "import edgeflow, sys; print({'onnx', 'jax', 'h5py', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_exists():
    assert all(hasattr(ef, name) for name in ef.__all__)


def test_a_tensor_is_formatted_as_its_value():
    assert f"{ef.constant(3)} {ef.constant(0.5)} {ef.constant([1, 2])}" == "3 0.5 [1 2]"
    assert f"{ef.Variable(0.25):.1f}" == "0.2"
    assert f"{ef.Variable(1)}".startswith("Variable(")
