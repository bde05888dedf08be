"""A loaded file, which any number of interpreters and threads may share."""

from __future__ import annotations

import os
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from edgeflow_runtime import _native, hub
from edgeflow_runtime.errors import InputError, ModelError
from edgeflow_runtime.specs import Array, Signature, Spec

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Medium: TypeAlias = Literal["image", "text", "audio"]
Answer: TypeAlias = Literal["classes", "detections", "values", "transcript"]
# By ef_medium and ef_answer.
_MEDIA: tuple[Medium | None, ...] = (None, "image", "text", "audio")
_ANSWERS: tuple[Answer | None, ...] = (None, "classes", "detections", "values", "transcript")
_ALIGNMENT = 64


def _aligned_copy(data: bytes | bytearray | memoryview) -> Array:
    source = np.frombuffer(data, np.uint8)
    room = np.empty(source.size + _ALIGNMENT, np.uint8)
    start = -room.__array_interface__["data"][0] % _ALIGNMENT
    copy = room[start : start + source.size]
    copy[:] = source
    return copy


class Model:
    """A .eflow file, checked in full. A path is mapped; bytes are copied.

    Replace a mapped file by renaming another over it, never by writing into it.
    """

    def __init__(self, source: Source, *, check_weights: bool = True) -> None:
        if isinstance(source, bytes | bytearray | memoryview):
            self._native = _native.Model(_aligned_copy(source), check_weights)
        elif isinstance(source, str | os.PathLike):
            if b"\0" in (path := os.fsencode(hub.local_path(source))):
                raise ModelError(f"cannot open {source!r}: a path cannot hold a NUL")
            self._native = _native.Model(path, check_weights)
        else:
            raise InputError(f"a model is a path or bytes, not {type(source).__name__}")
        self.metadata = self._native.metadata()
        self.generates_text = self._native.generates_text()
        # What its pipeline takes and gives, or None where it has none.
        self.medium = _MEDIA[self._native.medium()]
        self.answer = _ANSWERS[self._native.answer()]
        self.states = tuple(Spec(*port) for port in self._native.states())
        described = self._native.signatures()
        self.signatures = {
            name: Signature(
                tuple(Spec(*port) for port in inputs),
                tuple(Spec(*port) for port in outputs),
                tuple(self.states[index] for index in states),
                independent_rows,
            )
            for name, inputs, outputs, states, independent_rows in described
        }
        if len(self.signatures) != len(described):
            raise ModelError("the file is damaged: two signatures have one name")

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The names of its classes, in order. Empty where it has none."""
        return tuple(self._native.labels())
