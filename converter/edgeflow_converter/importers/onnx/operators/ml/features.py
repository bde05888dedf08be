"""Preparing features: scaling, filling in, encoding and picking them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions, selection
from edgeflow_converter.compose.math import is_nan
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import choose
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Primitive, Value, constant, dims


@handles("ai.onnx.ml.Scaler")
def scaler(x: Value, *, offset: Sequence[float] = (0.0,), scale: Sequence[float] = (1.0,)) -> Value:
    x = x if x.dtype == np.float64 else arrays.cast(x, np.float32)
    return arrays.cast((x - np.array(offset, x.dtype)) * np.array(scale, x.dtype), np.float32)


def _over_features(reduction: Primitive, x: Value) -> Value:
    return arrays.reduce(reduction, x, -1, keepdims=True)


_NORMS: dict[str, Callable[[Value], Value]] = {
    "MAX": lambda x: _over_features(p.reduce_max, x),
    "L1": lambda x: _over_features(p.reduce_sum, abs(x)),
    "L2": lambda x: p.sqrt(_over_features(p.reduce_sum, x * x)),
}


@handles("ai.onnx.ml.Normalizer")
def normalizer(x: Value, *, norm: str = "MAX") -> Value:
    x = arrays.cast(x, np.float32)
    divisor = choose(norm, _NORMS, "norm")(x)
    return x / p.select(p.equal(divisor, 0), 1, divisor)


@handles("ai.onnx.ml.Binarizer")
def binarizer(x: Value, *, threshold: float = 0.0) -> Value:
    real = x if x.dtype.kind == "f" else arrays.cast(x, np.float64)
    return arrays.cast(real > threshold, x.dtype)


@handles("ai.onnx.ml.Imputer")
def imputer(
    x: Value,
    *,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Value:
    is_real = x.dtype.kind == "f"
    replaced = replaced_value_float if is_real else replaced_value_int64
    imputed = imputed_value_floats if is_real else imputed_value_int64s
    if not imputed:
        raise ConversionError(f"it has no values to impute for an input of {x.dtype}")
    is_missing = is_nan(x) if np.isnan(replaced) else p.equal(x, replaced)
    return p.select(is_missing, np.array(imputed, x.dtype), x)


@handles("ai.onnx.ml.OneHotEncoder")
def one_hot_encoder(x: Value, *, cats_int64s: Sequence[int] = (), zeros: int = 1) -> Value:
    matches = p.equal(arrays.expand_dims(arrays.cast(x, np.int64), -1), np.array(cats_int64s))
    y = arrays.cast(matches, np.float32)
    if zeros:
        return y
    unknown = arrays.reduce(p.reduce_sum, 1 - arrays.reduce(p.reduce_max, y, -1))
    return p.check(y, p.equal(unknown, 0), message="a value is none of the encoder's categories")


def _one_list(
    name: str, tensor: Value | None, ints: Sequence[int], floats: Sequence[float]
) -> Value:
    """An attribute that has a spelling for each type."""
    if (tensor is not None) + bool(ints) + bool(floats) != 1:
        raise ConversionError(f"it must have its {name} in exactly one attribute")
    if tensor is not None:
        return tensor
    return constant(ints, np.int64) if ints else constant(floats, np.float32)


@handles(
    "ai.onnx.ml.LabelEncoder",
    since=2,
    ignores={"default_string": "it is the default of strings as values, which are refused"},
)
def label_encoder(
    x: Value,
    *,
    keys_int64s: Sequence[int] = (),
    keys_floats: Sequence[float] = (),
    keys_tensor: Value | None = None,
    values_int64s: Sequence[int] = (),
    values_floats: Sequence[float] = (),
    values_tensor: Value | None = None,
    default_int64: int = -1,
    default_float: float = -0.0,
    default_string: str = "_Unused",
    default_tensor: Value | None = None,
) -> Value:
    keys = _one_list("keys", keys_tensor, keys_int64s, keys_floats)
    values = _one_list("values", values_tensor, values_int64s, values_floats)
    if keys.shape != values.shape:
        raise ConversionError(f"it has keys of {keys.type} and values of {values.type}")
    if default_tensor is None:
        default = default_float if values.dtype.kind == "f" else default_int64
        default_tensor = constant([default], values.dtype)
    column = arrays.expand_dims(x, -1)
    matches = p.equal(column, keys) | (is_nan(column) & is_nan(keys))
    # The default comes first and always matches. Of several matches, the last one counts.
    matches = arrays.concatenate([arrays.full([*arrays.sizes(x), 1], True, bool), matches], -1)
    table = arrays.concatenate([selection.flatten(default_tensor), values], 0)
    return p.gather(table, reductions.argmax(matches, last=True))


@handles("ai.onnx.ml.FeatureVectorizer")
def feature_vectorizer(*inputs: Value, inputdimensions: Sequence[int] = ()) -> Value:
    """Each input is cut, or padded with zeros, to its number of features."""
    columns = []
    for x, width in zip(inputs, inputdimensions, strict=True):
        x = arrays.expand_dims(x, 0) if x.ndim == 1 else x
        samples, *others = arrays.sizes(x)
        flat = arrays.reshape(arrays.cast(x, np.float32), [samples, arrays.size_product(others)])
        flat = arrays.slice_axis(flat, 1, 0, width)
        columns.append(arrays.pad(flat, [0, 0], [0, width - arrays.size(flat, 1)]))
    return arrays.concatenate(columns, 1)


@handles("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(x: Value, indices: Value) -> Value:
    """What is picked from a vector is one row."""
    picked = arrays.take(x, selection.flatten(indices), -1)
    return arrays.expand_dims(picked, 0) if x.ndim == 1 else picked


@handles("ai.onnx.ml.ZipMap")
def zip_map(scores: Value, *, classlabels_int64s: Sequence[int] = ()) -> Value:
    """The scores stay a tensor. The keys become the file's labels: see `classes`."""
    scores = arrays.expand_dims(scores, 0) if scores.ndim == 1 else scores
    if not dims.may_equal(scores.shape[-1], len(classlabels_int64s)):
        raise ConversionError(f"it has {len(classlabels_int64s)} keys for {scores.type}")
    return scores
