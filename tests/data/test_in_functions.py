"""Reading a Dataset inside `ef.function` moves on with each call, as in TensorFlow."""

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.data import Dataset


def test_next_gives_a_new_element_on_each_call():
    total = ef.Variable(np.int64(0))

    @ef.function
    def step(iterator):
        total.assign_add(100)
        return total.assign_add(next(iterator)) + 0

    iterator = iter(Dataset.range(3))
    with pytest.warns(UserWarning, match="step runs eagerly.*reading from a Dataset") as caught:
        assert [int(step(iterator)) for _ in range(3)] == [100, 201, 303]
    assert len(caught) == 1
    with pytest.raises(StopIteration):
        step(iterator)


def test_a_loop_over_a_shuffled_dataset_sees_a_new_order_on_each_call():
    def shuffled():
        return Dataset.range(20).shuffle(20, seed=1)

    dataset = shuffled()
    epoch = ef.function(lambda: ef.stack(list(dataset)))
    with pytest.warns(UserWarning, match="runs eagerly"):
        first, second = epoch().numpy().tolist(), epoch().numpy().tolist()
    assert first != second
    assert sorted(first) == sorted(second) == list(range(20))


def test_a_loop_over_a_generator_reads_it_again():
    rows = [1]
    dataset = Dataset.from_generator(lambda: iter(rows))
    total = ef.function(lambda: sum(dataset))
    with pytest.warns(UserWarning, match="runs eagerly"):
        assert total() == 1
    rows.append(2)
    assert total() == 3


@pytest.mark.filterwarnings("error")
def test_a_loop_over_fixed_arrays_is_traced():
    total = ef.function(lambda: sum(Dataset.range(4).batch(2)))
    assert total.get_concrete_function()().numpy().tolist() == [2, 4]


def test_what_must_be_a_graph_refuses_an_iterator():
    iterator = iter(Dataset.range(9))
    for trace in (
        ef.function(lambda: next(iterator)).get_concrete_function,
        lambda: ef.map_fn(lambda x: next(iterator), ef.range(3)),
    ):
        with pytest.raises(TypeError, match="reading from a Dataset cannot be part of a traced"):
            trace()
    assert next(iterator) == 0
