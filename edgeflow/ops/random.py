"""Random tensors from a counter-based generator: one seed gives the same bits on every CPU.

The numbers are not TensorFlow's. Floats of every type have the 24 random bits of a float32.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeflow.core import random_state
from edgeflow.core.frames import require_eager, same_bits
from edgeflow.core.missing import Namespace
from edgeflow.core.shapes import as_dtype
from edgeflow.core.strings import StringTensor, as_strings, is_text
from edgeflow.core.tensor import Tensor, as_size, operand
from edgeflow.core.types import DTypeLike, ShapeLike, SizeLike, TensorLike
from edgeflow.ops.elementwise import cast
from edgeflow.ops.indexing import where
from edgeflow.ops.shaping import as_sizes
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, randomness

__all__ = [
    "Generator", "categorical", "experimental", "gamma", "get_global_generator", "normal",
    "set_seed", "shuffle", "split", "stateless_categorical", "stateless_gamma", "stateless_normal",
    "stateless_truncated_normal", "stateless_uniform", "truncated_normal", "uniform",
]  # fmt: skip

# erf(2 / sqrt(2)): the share of a normal distribution within two standard deviations.
_WITHIN_TWO = 0.9544997361036416
_NEWTON_STEPS = 7
# Each is accepted with a probability above 0.95, so all fail less than once in 10**10 draws.
_GAMMA_CANDIDATES = 8


def set_seed(seed: int | None) -> None:
    random_state.generator().reset_from_seed(seed)


def _require_known(alg: str | None) -> None:
    if alg not in (None, "auto_select", "philox"):
        raise ValueError(f'the only algorithm is "philox", not {alg!r}')


def _key(seed: TensorLike) -> Tensor:
    key = cast(seed, np.int64)
    if key.shape != (2,):
        raise ValueError(f"a stateless seed is two integers, not a tensor of shape {key.shape}")
    return key


def _random_bits(sizes: list[Any], key: Tensor) -> Tensor:
    """uint64, from three draws of 24 bits."""
    draws = cast(randomness.uniform([3, *sizes], key) * 2**24, np.uint64)
    return (draws[0] * 2**24 + draws[1]) * 2**24 + draws[2]


def stateless_uniform(
    shape: ShapeLike,
    seed: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
) -> Tensor:
    kind, sizes = as_dtype(dtype), as_sizes(shape)
    if kind.kind == "f":
        unit = randomness.uniform(sizes, _key(seed))
        # Rounding to float16 could give 1.
        unit = cast(p.floor(unit * 2**11) / 2**11 if kind.itemsize == 2 else unit, kind)
        if isinstance(minval, int) and minval == 0 and maxval is None:
            return unit
        low = operand(minval, kind)
        return operand(unit * (operand(1 if maxval is None else maxval, kind) - low) + low)
    if maxval is None:
        raise ValueError("random integers need a maxval")
    low, high = cast(minval, np.int64), cast(maxval, np.int64)
    span = p.check(high - low, arrays.reduce(p.reduce_min, low < high), message="minval >= maxval")
    return cast(cast(_random_bits(sizes, _key(seed)) % cast(span, np.uint64), np.int64) + low, kind)


def stateless_normal(
    shape: ShapeLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
) -> Tensor:
    with same_bits():
        standard = randomness.normal(as_sizes(shape), _key(seed))
    return operand(cast(standard, dtype) * stddev + mean)


def stateless_truncated_normal(
    shape: ShapeLike,
    seed: TensorLike,
    mean: TensorLike = 0.0,
    stddev: TensorLike = 1.0,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
) -> Tensor:
    """Within two standard deviations, by inverting the distribution function."""
    half_root_pi = math.sqrt(math.pi) / 2
    with same_bits():
        share = (stateless_uniform(shape, seed) * 2 - 1) * _WITHIN_TWO
        # erf is concave above 0, so Newton's method comes from below and never overshoots.
        x = share * half_root_pi
        for _ in range(_NEWTON_STEPS):
            x = x - (p.erf(x) - share) * p.exp(x * x) * half_root_pi
    standard = p.minimum(p.maximum(x * math.sqrt(2), -2), 2)
    return operand(cast(standard, dtype) * stddev + mean)


def _standard_gamma(sizes: list[arrays.Size], key: Tensor, alpha: Tensor) -> Tensor:
    """By Marsaglia and Tsang's rejection method for alpha + 1, scaled down to alpha."""
    keys, candidates = split(key, 3), [_GAMMA_CANDIDATES, *sizes]
    centre = alpha + 2 / 3
    x = stateless_normal(candidates, keys[0])
    root = 1 + x / p.sqrt(9 * centre)
    cube = p.maximum(root * root * root, np.finfo(np.float32).tiny)
    bound = x * x / 2 + centre * (1 - cube + p.log(cube))
    accepted = (root > 0) & (p.log(1 - stateless_uniform(candidates, keys[1])) < bound)
    chosen = operand(1.0)
    for i in range(_GAMMA_CANDIDATES):
        chosen = where(accepted[i], cube[i], chosen)
    return operand(centre * chosen * p.exp(p.log(1 - stateless_uniform(sizes, keys[2])) / alpha))


def stateless_gamma(
    shape: ShapeLike,
    seed: TensorLike,
    alpha: TensorLike,
    beta: TensorLike | None = None,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
) -> Tensor:
    """With the mean alpha / beta, and never 0. Both are broadcast to `shape`."""
    kind, sizes = as_dtype(dtype), as_sizes(shape)
    if kind.kind != "f":
        raise ValueError(f"gamma gives floats, not {kind.name}")
    with same_bits():
        standard = _standard_gamma(sizes, _key(seed), _positive("alpha", alpha, sizes))
        scaled = standard if beta is None else standard / _positive("beta", beta, sizes)
    return operand(p.maximum(cast(scaled, kind), np.finfo(kind).tiny))


def _positive(name: str, parameter: TensorLike, sizes: list[arrays.Size]) -> Tensor:
    x = cast(parameter, np.float32)
    x = p.check(x, arrays.reduce(p.reduce_min, x > 0), message=f"{name} must be positive")
    return operand(arrays.broadcast(x, sizes))


def gamma(
    shape: ShapeLike,
    alpha: TensorLike,
    beta: TensorLike | None = None,
    dtype: DTypeLike = np.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`shape` draws for each pair of parameters, whose own axes come last."""
    pairs = cast(alpha, np.float32) + cast(0 if beta is None else beta, np.float32)
    sizes = [*as_sizes(shape), *arrays.sizes(pairs)]
    return stateless_gamma(sizes, random_state.next_key(seed), alpha, beta, dtype)


def stateless_categorical(
    logits: TensorLike,
    num_samples: SizeLike,
    seed: TensorLike,
    dtype: DTypeLike = np.int64,
    name: str | None = None,
) -> Tensor:
    with same_bits():
        return cast(
            randomness.categorical(operand(logits), as_size(num_samples), _key(seed)), dtype
        )


def uniform(
    shape: ShapeLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = np.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    return stateless_uniform(shape, random_state.next_key(seed), minval, maxval, dtype)


def _stateful(stateless: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def draw(
        shape: ShapeLike,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        dtype: DTypeLike = np.float32,
        seed: int | None = None,
        name: str | None = None,
    ) -> Tensor:
        return stateless(shape, random_state.next_key(seed), mean, stddev, dtype)

    return draw


normal = _stateful(stateless_normal)
truncated_normal = _stateful(stateless_truncated_normal)


def categorical(
    logits: TensorLike,
    num_samples: SizeLike,
    dtype: DTypeLike = np.int64,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    return stateless_categorical(logits, num_samples, random_state.next_key(seed), dtype)


def split(seed: TensorLike, num: int = 2, alg: str = "auto_select") -> Tensor:
    """`num` stateless seeds, as rows, that depend on this one alone."""
    _require_known(alg)
    kind = operand(seed).dtype
    return stateless_uniform([num, 2], seed, 0, np.iinfo(kind).max, kind)


def shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Tensor:
    if is_text(value):
        texts = as_strings(value)  # type: ignore[arg-type]
        order = shuffle(np.arange(len(texts.array)), seed)
        return StringTensor(texts.array[order.numpy()])  # type: ignore[return-value]
    x = operand(value)
    count = arrays.size(x, 0)
    _, order = p.top_k(_random_bits([count], random_state.next_key(seed)), count)
    return operand(p.gather(x, order))


class Generator:
    """A stream of random tensors of its own."""

    def __init__(self, source: random_state.RandomState) -> None:
        self._source = source
        self.state = source.state
        self.checkpoint_state = source.checkpoint_state
        self.restore_checkpoint_state = source.restore_checkpoint_state

    @classmethod
    def from_seed(cls, seed: int, alg: str | None = None) -> Generator:
        _require_known(alg)
        return cls(random_state.RandomState(seed))

    @classmethod
    def from_non_deterministic_state(cls, alg: str | None = None) -> Generator:
        _require_known(alg)
        return cls(random_state.RandomState())

    def make_seeds(self, count: int = 1) -> Tensor:
        """Seeds for the stateless functions, as the columns of an int64 matrix."""
        return self.uniform([2, count], 0, np.iinfo(np.int64).max, np.int64)

    def split(self, count: int = 1) -> list[Generator]:
        """New streams that are independent of each other, and of this one, which moves on."""
        require_eager("splitting a Generator")
        return [Generator.from_seed(int(seed)) for seed in self.make_seeds(count)[0]]

    def reset_from_seed(self, seed: int | None) -> None:
        require_eager("resetting a Generator")
        self._source.reset_from_seed(seed)

    def uniform(self, shape: ShapeLike, *arguments: Any, **keywords: Any) -> Tensor:
        return stateless_uniform(shape, self._source.next_key(), *arguments, **keywords)

    def normal(self, shape: ShapeLike, *arguments: Any, **keywords: Any) -> Tensor:
        return stateless_normal(shape, self._source.next_key(), *arguments, **keywords)

    def truncated_normal(self, shape: ShapeLike, *arguments: Any, **keywords: Any) -> Tensor:
        return stateless_truncated_normal(shape, self._source.next_key(), *arguments, **keywords)


@functools.cache
def get_global_generator() -> Generator:
    """The stream that `set_seed` resets and that this module's functions draw from."""
    return Generator(random_state.generator())


experimental = Namespace(
    "random.experimental",
    Generator=Generator,
    get_global_generator=get_global_generator,
    stateless_split=split,
)
