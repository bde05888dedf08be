"""Running a model."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

from edgeflow_runtime import _native
from edgeflow_runtime.arguments import MOST_THREADS, as_port_array, require_count, unknown_name
from edgeflow_runtime.errors import InputError, ModelError
from edgeflow_runtime.forks import after_each_fork
from edgeflow_runtime.model import Model, Source
from edgeflow_runtime.optional_inputs import OptionalInputs, optional_input_names
from edgeflow_runtime.specs import Array, NodeTime, Signature

after_each_fork(_native.after_fork)


class _Entry:
    """A signature, with what each run needs of it at hand."""

    __slots__ = ("index", "input_names", "optional_names", "output_names", "signature")

    def __init__(self, index: int, signature: Signature, model: Model) -> None:
        self.index = index
        self.optional_names = optional_input_names(model, signature)
        self.signature = signature
        self.input_names = tuple(spec.name for spec in signature.inputs)
        self.output_names = tuple(spec.name for spec in signature.outputs)

    def in_order(self, feeds: Mapping[str, object]) -> tuple[object, ...]:
        try:
            if len(feeds) == len(self.input_names):
                return tuple([feeds[name] for name in self.input_names])
        except (KeyError, IndexError, TypeError):
            pass
        if not isinstance(feeds, Mapping):
            raise InputError("`run` takes a dict of inputs; to pass arrays, call the interpreter")
        for name in feeds:
            if name not in self.input_names + self.optional_names:
                raise unknown_name("input", name, self.input_names + self.optional_names)
        if all(name in feeds for name in self.input_names):
            return tuple(feeds[name] for name in self.input_names)
        missing = (
            f'"{spec.name}" ({spec})' for spec in self.signature.inputs if spec.name not in feeds
        )
        raise InputError(f"missing input {', '.join(missing)}")


class Interpreter:
    """Runs a model, holding its working memory and state.

    `threads` defaults to the cores that the process may use; results do not depend on it. Threads
    that share an interpreter take turns. To run side by side, give each its own over one `Model`.

    `instruction_set` picks exactly those kernels, such as "portable", in place of the fastest.
    Results do not depend on that either.

    With `max_memory`, a run raises `OutOfMemory` before the interpreter takes more bytes than that.

    `cache_capacity` is the most positions that a language model's cache may hold. A run that needs
    more raises `InputError`. Without it the cache grows as it must.
    """

    def __init__(
        self,
        model: Source | Model,
        threads: int | None = None,
        *,
        max_memory: int | None = None,
        instruction_set: str | None = None,
        cache_capacity: int | None = None,
    ) -> None:
        require_count("threads", threads)
        require_count("max_memory", max_memory)
        require_count("cache_capacity", cache_capacity)
        self.model = model if isinstance(model, Model) else Model(model)
        self.signatures = self.model.signatures
        self.metadata = self.model.metadata
        self._native = _native.Interpreter(
            self.model._native,
            min(int(threads or 0), MOST_THREADS),
            min(int(max_memory or sys.maxsize), sys.maxsize),
        )
        if instruction_set is not None:
            self._native.set_instruction_set(str(instruction_set))
        if cache_capacity is not None:
            self._native.set_cache_capacity(min(int(cache_capacity), sys.maxsize))
        self.instruction_set = self._native.instruction_set()
        self._entries = {
            name: _Entry(i, each, self.model)
            for i, (name, each) in enumerate(self.signatures.items())
        }
        self._default = next(iter(self._entries.values()))
        self.inputs = self._default.signature.inputs
        self.outputs = self._default.signature.outputs
        self._states = {spec.name: index for index, spec in enumerate(self.model.states)}
        self._optional_inputs = OptionalInputs(self.model, self._native)

    def __call__(self, *arrays: object, signature: str | None = None) -> Any:
        """Inputs in order; one array back, or a tuple where there are several outputs."""
        entry = self._entry(signature)
        if entry.optional_names:
            with self._optional_inputs.fed({}):
                results = self._run(entry, arrays)
        else:
            results = self._run(entry, arrays)
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, feeds: Mapping[str, object], signature: str | None = None) -> dict[str, Array]:
        """Inputs by name; outputs by name, in the model's order.

        An input with a default may be left out. A value for it holds for this run alone.
        """
        entry = self._default if signature is None else self._entry(signature)
        if not entry.optional_names:
            named = self._native.run_named(
                entry.index, feeds, entry.input_names, entry.output_names
            )
            if named is not None:
                return named
        return dict(zip(entry.output_names, self._run_fed(entry, feeds), strict=True))

    def profile(self, feeds: Mapping[str, object], signature: str | None = None) -> list[NodeTime]:
        """Run once, timing each node."""
        entry = self._entry(signature)
        times: list[NodeTime] = []
        self._run_fed(entry, feeds, lambda *report: times.append(NodeTime(*report)))
        return times

    def trace(
        self,
        feeds: Mapping[str, object],
        callback: Callable[[int, list[Array]], object],
        signature: str | None = None,
    ) -> dict[str, Array]:
        """As `run`, with the same results, calling callback(node index, its results) on the way."""
        entry = self._entry(signature)
        results = self._run_fed(entry, feeds, callback, with_results=True)
        return dict(zip(entry.output_names, results, strict=True))

    def cancel(self) -> None:
        """From another thread: make the run in progress raise `Cancelled` after its present op."""
        self._native.cancel()

    def self_test(self) -> bool:
        """Whether this device gives the bytes that were stored at conversion."""
        passed, total = self._native.self_test()
        if not total:
            raise ModelError("the model holds no self-test; convert it with one")
        return passed == total

    @property
    def arena_bytes(self) -> int:
        """The most memory that the model and this interpreter have needed, apart from the file."""
        return self._native.memory() + self.model._native.memory()

    @property
    def cache_length(self) -> int:
        """The positions that a language model's cache holds; 0 where the model has none."""
        return self._native.cache_length()

    def truncate_cache(self, length: int) -> None:
        """Forget all but the cache's first `length` positions."""
        require_count("length", length, least=0)
        self._native.truncate_cache(min(int(length), sys.maxsize))

    def reset_state(self) -> None:
        self._native.reset_state()

    def get_state(self) -> dict[str, Array]:
        """A copy of every state, by name."""
        return {name: self._native.get_state(index) for name, index in self._states.items()}

    def set_state(self, values: Mapping[str, object]) -> None:
        """Set some or all of the states. If one is wrong, none is changed."""
        given = {self._state_index(name): value for name, value in values.items()}
        arrays = {
            i: as_port_array(value, self.model.states[i], "state") for i, value in given.items()
        }
        for index, array in arrays.items():
            self._native.set_state(index, array, False)

    def save_state(self) -> bytes:
        """The states that differ from their initial values, in a form that every binding reads."""
        return self._native.save_state()

    def restore_state(self, saved: bytes | bytearray | memoryview) -> None:
        """Go back to a saved state. If it is damaged or another model's, nothing is changed."""
        self._native.restore_state(saved)

    def bind_state(self, name: str, array: Array) -> None:
        """Make this very array the state: runs read it, and update it in place."""
        index = self._state_index(name)
        if not self._native.set_state(index, array, True):
            spec = self.model.states[index]
            raise InputError(f'state "{name}" needs a writable, contiguous array of {spec}')

    def _state_index(self, name: str) -> int:
        if name not in self._states:
            raise unknown_name("state", name, self._states)
        return self._states[name]

    def _entry(self, signature: str | None) -> _Entry:
        if signature is None:
            return self._default
        if signature not in self._entries:
            raise unknown_name("signature", signature, self._entries)
        return self._entries[signature]

    def _run_fed(
        self,
        entry: _Entry,
        feeds: Mapping[str, object],
        observer: Callable[..., object] | None = None,
        with_results: bool = False,
    ) -> list[Array]:
        arrays = entry.in_order(feeds)
        if not entry.optional_names:
            return self._run(entry, arrays, observer, with_results)
        optional = {name: feeds[name] for name in entry.optional_names if name in feeds}
        with self._optional_inputs.fed(optional):
            return self._run(entry, arrays, observer, with_results)

    def _run(
        self,
        entry: _Entry,
        arrays: tuple[object, ...],
        observer: Callable[..., object] | None = None,
        with_results: bool = False,
    ) -> list[Array]:
        results = self._native.run(entry.index, arrays, observer, with_results)
        if results is not None:
            return results
        specs = entry.signature.inputs
        if len(arrays) != len(specs):
            listed = ", ".join(f'"{spec.name}" ({spec})' for spec in specs)
            raise InputError(f"the model takes {len(specs)} input(s), not {len(arrays)}: {listed}")
        results = self._native.run(
            entry.index, tuple(map(as_port_array, arrays, specs)), observer, with_results
        )
        assert results is not None
        return results
