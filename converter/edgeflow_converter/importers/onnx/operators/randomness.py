"""Random operators. Each run draws anew, and a seed gives the same draws on every device."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnx import TensorProto

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, randomness
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.importers.onnx.operands import number, scalar
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Site
from edgeflow_converter.importers.onnx.tensors import plain_dtype
from edgeflow_converter.ir import Value, constant


@handles("RandomUniform")
def uniform(
    *,
    shape: Sequence[ValueSize],
    dtype: int = TensorProto.FLOAT,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
    site: Site,
) -> Value:
    draws = randomness.uniform(shape, site.random_key(seed))
    return arrays.cast(draws * (high - low) + low, plain_dtype(dtype))


@handles("RandomNormal")
def normal(
    *,
    shape: Sequence[ValueSize],
    dtype: int = TensorProto.FLOAT,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
    site: Site,
) -> Value:
    draws = randomness.normal(shape, site.random_key(seed))
    return arrays.cast(draws * scale + mean, plain_dtype(dtype))


def _register_like(name: str, draw: Callable[..., Value]) -> None:
    @handles(name, passes_to=[draw])
    def handler(x: Value, *, dtype: int = 0, site: Site, **options: float) -> Value:
        return draw(
            shape=arrays.sizes(x), dtype=dtype or site.element_type(x), site=site, **options
        )


_register_like("RandomUniformLike", uniform)
_register_like("RandomNormalLike", normal)


@handles("Bernoulli")
def bernoulli(chance: Value, *, dtype: int = 0, seed: float | None = None, site: Site) -> Value:
    draws = randomness.uniform(arrays.sizes(chance), site.random_key(seed))
    hits = draws < arrays.cast(chance, draws.dtype)
    return arrays.cast(hits, plain_dtype(dtype) if dtype else chance.dtype)


@handles("Multinomial")
def multinomial(
    logits: Value,
    *,
    dtype: int = TensorProto.INT32,
    sample_size: int = 1,
    seed: float | None = None,
    site: Site,
) -> Value:
    classes = randomness.categorical(logits, sample_size, site.random_key(seed))
    return arrays.cast(classes, plain_dtype(dtype))


@handles("Dropout")
def dropout(
    x: Value,
    ratio: Value | None = None,
    training: Value | None = None,
    *,
    seed: int | None = None,
    site: Site,
) -> tuple[Value, Value]:
    if training is None or number(training) is False:
        return x, arrays.full(arrays.sizes(x), 1, bool if site.opset >= 10 else x.dtype)
    rate = constant(0.5) if ratio is None else arrays.cast(scalar(ratio), "float32")
    rate = p.select(scalar(training), rate, 0)
    kept = randomness.uniform(arrays.sizes(x), site.random_key(seed)) >= rate
    return p.select(kept, x * arrays.cast(1 / (1 - rate), x.dtype), 0), kept
