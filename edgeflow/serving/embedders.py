"""An embedding model's pipelines, kept between requests."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from edgeflow.serving.limits import Limits
from edgeflow_converter.ir.task import PIPELINE_SIGNATURE
from edgeflow_runtime import Model, OutOfMemory, Pipeline


def embedding_size(model: Model) -> int | None:
    """None unless the model's task is from a text to a vector of a fixed size."""
    if (model.medium, model.answer) != ("text", "values"):
        return None
    match model.signatures[PIPELINE_SIGNATURE].outputs[0].shape:
        case [int(size)]:
            return size
    return None


class Embedders:
    """At most one for each worker."""

    def __init__(self, model: Model, size: int, limits: Limits) -> None:
        self.size = size
        self._model, self._limits = model, limits
        self._idle = [self._new_pipeline()]

    @contextmanager
    def lent(self) -> Iterator[Pipeline]:
        """The pipeline is kept for later requests, unless it has run out of memory."""
        try:
            pipeline = self._idle.pop()
        except IndexError:
            pipeline = self._new_pipeline()
        is_reusable = True
        try:
            yield pipeline
        except OutOfMemory:
            is_reusable = False
            raise
        finally:
            if is_reusable:
                self._idle.append(pipeline)

    def _new_pipeline(self) -> Pipeline:
        return Pipeline(self._model, self._limits.threads, max_memory=self._limits.memory_bytes)
