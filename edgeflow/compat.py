"""The parts of `tf.compat.v1` that need no session."""

import edgeflow as _ef
from edgeflow import lite as _lite
from edgeflow import train as _train
from edgeflow.core.missing import Namespace, explain_missing_names

_constants = Namespace(
    "edgeflow.compat.v1.lite.constants",
    FLOAT=_ef.float32,
    FLOAT16=_ef.float16,
    INT8=_ef.int8,
    INT16=_ef.int16,
    INT32=_ef.int32,
    INT64=_ef.int64,
    QUANTIZED_UINT8=_ef.uint8,
    STRING=_ef.string,
)
_lite_names = {name: getattr(_lite, name) for name in _lite.__all__}
v1 = Namespace(
    "edgeflow.compat.v1",
    train=_train,
    lite=Namespace("edgeflow.compat.v1.lite", constants=_constants, **_lite_names),
)

__all__ = ["v1"]

explain_missing_names(__name__)
