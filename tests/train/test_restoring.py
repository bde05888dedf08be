"""Restoring a part of a checkpoint, or later than `restore`, as in TensorFlow's guide to them."""

import pickle

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.train import Checkpoint, CheckpointError

X = np.ones((1, 4), "float32")


class Net(ef.keras.Model):
    def __init__(self):
        super().__init__()
        self.l1 = ef.keras.layers.Dense(3, bias_initializer="ones")
        self.heads = [ef.keras.layers.Dense(2)]

    def call(self, x):
        return self.heads[0](self.l1(x))


@pytest.fixture
def saved(tmp_path):
    net = Net()
    net(X)
    return net, Checkpoint(net=net).save(tmp_path / "run")


@pytest.mark.parametrize("built", [True, False])
def test_one_layer_of_a_model_is_restored_by_its_attribute(saved, built):
    net, path = saved
    layer, head = ef.keras.layers.Dense(3), ef.keras.layers.Dense(2)
    if built:
        head(layer(X))
    Checkpoint(net=Checkpoint(l1=layer, heads=[head])).restore(path).expect_partial()
    np.testing.assert_array_equal(head(layer(X)), net(X))


def test_one_weight_is_restored_now_and_another_when_it_is_attached(saved):
    net, path = saved
    layer = Checkpoint(bias=ef.Variable(np.zeros(3, "float32")))
    Checkpoint(net=Checkpoint(l1=layer)).restore(path).expect_partial()
    assert layer.bias.numpy().tolist() == [1, 1, 1]
    with pytest.raises(CheckpointError, match=r"net/l1/kernel is float32\[4, 3\] rather"):
        layer.kernel = ef.Variable(0.0)
    layer.kernel = ef.Variable(np.zeros((4, 3), "float32"))
    np.testing.assert_array_equal(layer.kernel, net.l1.kernel)


def test_items_that_are_added_to_lists_and_dicts_are_restored(tmp_path):
    path = Checkpoint(
        listed=[ef.Variable(1.0), ef.Variable(2.0)], mapped={"a": [ef.Variable(3.0)]}
    ).save(tmp_path / "run")
    restored = Checkpoint(mapped={})
    status = restored.restore(path)
    restored.listed = [ef.Variable(0.0)]
    restored.listed.append(ef.Variable(0.0))
    restored.mapped["a"] = []
    restored.mapped["a"] += [ef.Variable(0.0)]
    assert list(map(float, [*restored.listed, *restored.mapped["a"]])) == [1, 2, 3]
    status.assert_consumed()
    assert type(pickle.loads(pickle.dumps(restored)).listed) is list


class Lazy(ef.Module):
    weight = None

    def __call__(self, x):
        if self.weight is None:
            self.weight = ef.Variable(0.0)
        return x * self.weight


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wrap", [lambda f: f, ef.function])
def test_a_module_that_makes_its_variable_on_the_first_call_gets_its_value_once(tmp_path, wrap):
    trained, fresh = Lazy(), Lazy()
    trained.weight = ef.Variable(5.0)
    Checkpoint(net=fresh).restore(Checkpoint(net=trained).save(tmp_path / "run"))
    assert wrap(fresh.__call__)(ef.constant(2.0)) == 10
    fresh.weight = ef.Variable(1.0)
    assert fresh.weight == 1


def test_a_function_writes_a_checkpoint_on_each_call(tmp_path):
    step = ef.Variable(0)
    checkpoint = Checkpoint(step=step)

    @ef.function
    def advance():
        step.assign_add(1)
        checkpoint.write(tmp_path / "run")

    with pytest.warns(UserWarning, match="writing a checkpoint"):
        advance(), advance()
    assert ef.train.load_variable(tmp_path / "run", "step") == 2


def test_a_save_removes_what_a_killed_one_left(tmp_path):
    ours, other = (tmp_path / f".{name}-7.safetensors.0a1b.partial" for name in ("run", "runner"))
    ours.touch(), other.touch()
    Checkpoint(step=ef.Variable(0)).save(tmp_path / "run")
    assert list(tmp_path.glob(".*")) == [other]
