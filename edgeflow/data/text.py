"""Text that a pipeline was given as Python's or NumPy's strings.

It comes out as NumPy's str and bytes, so that Python's own functions take it. These also have the
`numpy()` of a string tensor, for programs that were written for TensorFlow.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from edgeflow.core.strings import as_strings
from edgeflow_converter.ir import Array


class _AsTensor:
    def numpy(self) -> Array | bytes:
        return as_strings(self).numpy()  # type: ignore[arg-type]


class _Str(_AsTensor, np.str_):  # type: ignore[misc]
    pass


class _Bytes(_AsTensor, np.bytes_):  # type: ignore[misc]
    pass


class _Texts(_AsTensor, np.ndarray):
    def __getitem__(self, index: object) -> Array | np.generic:  # type: ignore[override]
        return with_numpy_method(np.asarray(self)[index])  # type: ignore[call-overload]

    def __iter__(self) -> Iterator[Array | np.generic]:  # type: ignore[override]
        return map(with_numpy_method, np.asarray(self))


def with_numpy_method(text: Array | np.generic) -> Array | np.generic:
    if isinstance(text, np.ndarray):
        return text.view(_Texts) if text.dtype.kind in "SU" else text
    if isinstance(text, str | bytes):
        return _Str(text) if isinstance(text, str) else _Bytes(text)
    return text
