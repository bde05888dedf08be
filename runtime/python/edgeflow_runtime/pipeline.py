"""A model's whole task: from pixels, text or sound to the answer."""

from __future__ import annotations

import sys
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from edgeflow_runtime import _native
from edgeflow_runtime.arguments import MOST_THREADS, require_count
from edgeflow_runtime.errors import Cancelled, InputError
from edgeflow_runtime.forks import after_each_fork
from edgeflow_runtime.media import as_language, as_pixels, as_sample_rate, as_samples, as_texts
from edgeflow_runtime.model import Model, Source
from edgeflow_runtime.specs import Array, Predictions
from edgeflow_runtime.text_arguments import as_utf8

_living: weakref.WeakSet[Pipeline] = weakref.WeakSet()
# Those that a fork caught in the middle of a run. They are not safe to use, or even to free.
_abandoned: list[_native.Pipeline] = []


class Result(NamedTuple):
    """All that the runtime says of one sample, as in ef_result. It is not public."""

    predictions: Predictions
    # For classes, the scores in the classes' order.
    values: Array
    text: str
    read_tokens: int
    dropped_tokens: int
    unfinished_windows: int


class Pipeline:
    """Runs the task that is stored in a model, with the steps before and after its network.

    `threads` and `max_memory` are as for an `Interpreter`. Threads that share a pipeline take
    turns. To run side by side, give each its own over one `Model`.
    """

    def __init__(
        self, model: Source | Model, threads: int | None = None, *, max_memory: int | None = None
    ) -> None:
        require_count("threads", threads)
        require_count("max_memory", max_memory)
        self.model = model if isinstance(model, Model) else Model(model)
        self._threads = min(int(threads or 0), MOST_THREADS)
        self._max_memory = min(int(max_memory or sys.maxsize), sys.maxsize)
        self._native = _native.Pipeline(self.model._native, self._threads, self._max_memory)
        self._lock = threading.RLock()
        # The thread whose turn it is, if any.
        self._user: int | None = None
        self._is_cancelled = False
        _living.add(self)

    def __call__(
        self, sample: object, /, *, sample_rate: int | None = None, language: str | None = None
    ) -> Any:
        """The answer for an image, a text, a list of texts, or a sound with its `sample_rate`.

        Classes are `[(label, score), ...]` and detections `[(label, score, (left, top, right,
        bottom)), ...]`, best first. An embedding is a float32 array, and a transcript a string.
        A list of texts gives a list of answers, or one array with a row for each.

        A text that is too long for the model is cut, with a warning. `language`, such as "en",
        tells a model that transcribes several which one is spoken.
        """
        results = self._results(sample, sample_rate, language)
        _warn_of_truncation(results)
        is_batch = self.model.medium == "text" and not isinstance(sample, str)
        if self.model.answer == "values":
            return self._stacked(results) if is_batch else results[0].values
        if self.model.answer == "transcript":
            _warn_of_unfinished_windows(results[0].unfinished_windows)
            return results[0].text
        return [result.predictions for result in results] if is_batch else results[0].predictions

    def cancel(self) -> None:
        """From any thread: make the call in progress raise `Cancelled`."""
        self._is_cancelled = True
        self._native.cancel()

    @property
    def arena_bytes(self) -> int:
        """The most memory that the model and this pipeline have needed, apart from the file."""
        return self._native.memory() + self.model._native.memory()

    def _results(
        self, sample: object, sample_rate: int | None = None, language: str | None = None
    ) -> list[Result]:
        """One for each text of a list, or else just one. It gives no warning."""
        if self.model.medium == "audio":
            samples, rate = as_samples(sample), as_sample_rate(sample_rate)
            with self._turn():
                return [Result(*self._native.run_audio(samples, rate, as_language(language)))]
        if sample_rate is not None or language is not None:
            taken = "an image" if self.model.medium == "image" else "text"
            raise InputError(f"this model takes {taken}, not sound with a sample_rate or language")
        if self.model.medium == "image":
            pixels = as_pixels(sample)
            with self._turn():
                return [Result(*self._native.run_image(pixels))]
        texts = [as_utf8("the text", sample)] if isinstance(sample, str) else as_texts(sample)
        results = []
        with self._turn():
            for text in texts:
                if self._is_cancelled:
                    raise Cancelled("the run was cancelled")
                results.append(Result(*self._native.run_text(text)))
        return results

    def _stacked(self, results: list[Result]) -> Array:
        if not results:
            (values,) = self.model.signatures["pipeline"].outputs
            sizes = (size if isinstance(size, int) else 0 for size in values.shape)
            return np.empty((0, *sizes), np.float32)
        if len({result.values.shape for result in results}) > 1:
            raise InputError("these texts' results differ in shape, so pass them one at a time")
        return np.stack([result.values for result in results])

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._user is not None:
                raise InputError("a pipeline cannot be used from inside its own run")
            self._is_cancelled = False
            try:
                self._user = threading.get_ident()
                yield
            finally:
                self._user = None

    def _forget_other_threads(self) -> None:
        if self._user == threading.get_ident():
            return
        if self._user is not None:
            _abandoned.append(self._native)
            self._native = _native.Pipeline(self.model._native, self._threads, self._max_memory)
        self._lock, self._user = threading.RLock(), None


def _warn_of_truncation(results: list[Result]) -> None:
    cut = [(i, result) for i, result in enumerate(results) if result.dropped_tokens]
    if not cut:
        return
    place, first = cut[0]
    which = "the text" if len(results) == 1 else f"text {place} of the list"
    others = f"; {len(cut)} of the {len(results)} texts were truncated" if len(cut) > 1 else ""
    warnings.warn(
        f"{which} is too long for this model, and was truncated from "
        f"{first.read_tokens + first.dropped_tokens} tokens to {first.read_tokens}{others}",
        stacklevel=3,
    )


def _warn_of_unfinished_windows(count: int) -> None:
    if count:
        warnings.warn(
            "the transcript may lack words, since the model reached its length limit in "
            f"{count} of the sound's windows",
            stacklevel=3,
        )


def _after_fork() -> None:
    """Runs in the child, where only the thread that forked is left."""
    for pipeline in _living:
        pipeline._forget_other_threads()


after_each_fork(_after_fork)
