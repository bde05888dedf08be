"""`tf.compat`: conversions of text, and the parts of `v1` that need no session."""

import logging as _logging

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
_levels = {name: getattr(_logging, name) for name in ("DEBUG", "INFO", "WARN", "ERROR", "FATAL")}
v1 = Namespace(
    "edgeflow.compat.v1",
    logging=Namespace(
        "edgeflow.compat.v1.logging", set_verbosity=_ef.get_logger().setLevel, **_levels
    ),
    train=_train,
    lite=Namespace("edgeflow.compat.v1.lite", constants=_constants, **_lite_names),
)

__all__ = ["as_bytes", "as_str", "as_text", "v1"]


def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    if not isinstance(bytes_or_text, bytes | bytearray | str):
        raise TypeError(f"bytes or text is needed here, not {bytes_or_text!r:.60}")
    return (
        bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)
    )


def as_text(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> str:
    if isinstance(bytes_or_text, str):
        return bytes_or_text
    return as_bytes(bytes_or_text).decode(encoding)


as_str = as_text

explain_missing_names(__name__)
