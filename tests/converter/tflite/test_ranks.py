"""SQUEEZE without axes drops a free axis exactly when its size is 1, as in LiteRT."""

import pytest

from edgeflow_runtime import Error
from support.tflite_models import (
    Model,
    assert_matches_litert,
    given,
    noise,
    on_edgeflow,
    options,
    result,
)  # fmt: skip


def squeezed(shape, free, stated_shape=()):
    model = Model()
    x = given(noise(*shape), free=free)
    (y,) = model.main.apply("SQUEEZE", [x], options("Squeeze"), [result(shape=stated_shape)])
    return model, y


@pytest.mark.parametrize("batch", [1, 3])
def test_both_ranks_run_where_later_operators_bring_them_together(batch):
    model, y = squeezed((1, 1, 5), free=(0,))
    (sums,) = model.main.apply("CUMSUM", [y, [0]], options("Cumsum"))
    (total,) = model.main.apply("SUM", [y, [0]], options("Reducer", keepDims=True))
    flat = [model.main.apply("RESHAPE", [x, [-1]])[0] for x in (sums, total)]
    model.main.returns(*flat)
    assert_matches_litert(model, [noise(batch, 1, 5)])


@pytest.mark.parametrize(
    ("free", "stated_shape", "runs", "fails"),
    [
        ((0,), (), (1, 1, 5), (3, 1, 5)),
        ((0,), (1, 5), (3, 1, 5), (1, 1, 5)),
        ((1,), (), (1, 3, 5), (1, 1, 5)),
        ((0, 1), (), (1, 3, 5), (1, 1, 5)),
    ],
)
def test_an_output_has_one_rank_and_a_run_that_needs_another_fails(free, stated_shape, runs, fails):
    model, y = squeezed((1, 1, 5), free, stated_shape)
    model.main.returns(y)
    assert_matches_litert(model, [noise(*runs)])
    with pytest.raises(Error, match="would give another rank"):
        on_edgeflow(bytes(model), [noise(*fails)])


def test_the_rank_that_the_next_operator_can_take_is_chosen():
    model, y = squeezed((1, 1, 5), free=(0,))
    model.main.returns(*model.main.apply("TRANSPOSE", [y, [1, 0]]))
    assert_matches_litert(model, [noise(3, 1, 5)])
