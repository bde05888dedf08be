"""`ef.function`: a Python function, traced once for each kind of arguments, on the runtime."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias, overload

import numpy as np

from edgeflow.core import hooks, native, nest
from edgeflow.core.autograph import as_traced
from edgeflow.core.exchange import in_stages
from edgeflow.core.frames import EagerOnlyError, current
from edgeflow.core.location import located
from edgeflow.core.locks import ForkSafeLock
from edgeflow.core.missing import Namespace
from edgeflow.core.shapes import STRING, TensorSpec
from edgeflow.core.strings import StringTensor, as_strings
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.tracing import Recording, record
from edgeflow.core.types import Structure
from edgeflow.core.variable import Variable
from edgeflow_converter.ir import Array, constant

Arguments: TypeAlias = tuple[Sequence[Any], Mapping[str, Any]]  # by position, and by keyword

_TRACES_BEFORE_WARNING = 20
# Of one function's traces, only those that ran last keep their interpreter's threads and arena.
_MOST_LOADED_TRACES = 4
_MOST_NOTED_CALLS = 20


class _Settings:
    eager = False


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Make every `ef.function` call its Python code, for debugging."""
    _Settings.eager = run_eagerly


def functions_run_eagerly() -> bool:
    return _Settings.eager


def _is_array(leaf: object) -> bool:
    return isinstance(leaf, Tensor | np.ndarray | np.generic) and not isinstance(leaf, Variable)


def _elements(leaf: Tensor | Array) -> Array:
    return leaf.array if isinstance(leaf, Tensor) else leaf


def fitted(specs: object, given: Any) -> Any:
    """`given` as tensors of the specs' types, or an error if it does not fit them."""
    if isinstance(specs, TensorSpec):
        tensor = as_strings(given) if specs.dtype == STRING else operand(given, specs.dtype)
        if not specs.is_compatible_with(tensor):
            described = f"{tensor.dtype.name}{list(tensor.shape)}"
            raise TypeError(located(f"an argument of {described} does not fit {specs}"))
        return tensor
    if isinstance(specs, Mapping) and isinstance(given, Mapping) and specs.keys() == given.keys():
        return {key: fitted(specs[key], item) for key, item in given.items()}
    if (
        isinstance(specs, list | tuple)
        and isinstance(given, list | tuple)
        and len(specs) == len(given)
    ):
        items = list(map(fitted, specs, given))
        return nest.named_tuple(given, items) if hasattr(given, "_fields") else type(given)(items)
    if nest.is_nested(specs):
        raise TypeError(located(f"the arguments do not have the structure of {specs}"))
    return given


class ConcreteFunction:
    """One trace of a function. It is compiled when it first runs."""

    def __init__(self, function: Function, arguments: Sequence[Any], keywords: Mapping[str, Any]):
        self.function = function
        self.structured_input_signature = arguments, keywords
        self.recording = record(
            function.python_function,
            arguments,
            keywords,
            for_xla=function.jit_compile,
            autograph=function.autograph,
        )
        self.structured_outputs = self.recording.results
        self._executables: list[native.Executable] = []
        self._lock = ForkSafeLock()

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.recording.variables

    @property
    def graph(self) -> Namespace:
        """Its `as_graph_def()` lists the operations, which are edgeflow's."""
        as_graph_def = functools.partial(hooks.graph_definition, self)
        return Namespace("ConcreteFunction.graph", as_graph_def=as_graph_def)

    @functools.cached_property
    def _runner(self) -> native.Runner:
        if self.function.jit_compile:
            return in_stages(self.recording, hooks.compile_for_xla)
        return in_stages(self.recording, self._compile_for_runtime)

    def _compile_for_runtime(self, recording: Recording) -> native.Runner:
        executable = native.Executable(recording.graph, [v.fetch() for v in recording.variables])
        self._executables.append(executable)
        assigned = [v for v in recording.variables if v in recording.assigned]
        only_read = [v for v in recording.variables if v not in recording.assigned]

        def run(*arrays: Array) -> Sequence[Array]:
            for variable in assigned:
                variable.prepare()
            for variable in only_read:
                variable.fetch()
            return executable(*arrays)

        return run

    def release(self) -> None:
        """Gives up the threads and the working memory until the next run."""
        for executable in self._executables:
            executable.release()

    def run(self, *arrays: Array) -> Sequence[Array]:
        """From the flattened arguments' arrays to the flattened results', with little overhead."""
        self.function.note_run(self)
        with self._lock:
            return self._runner(*arrays)

    def call_with(self, given: Arguments) -> Structure[Tensor | None]:
        """Runs on arguments that are known to fit."""
        leaves = [leaf for leaf in nest.flatten(given) if _is_array(leaf)]
        results = iter(self.run(*map(_elements, leaves)))
        return nest.map_structure(
            lambda spec: None if spec is None else Tensor(constant(next(results))),
            self.structured_outputs,
        )

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        given = fitted(self.structured_input_signature, self._completed(arguments, keywords))
        for traced, value in zip(
            nest.flatten(self.structured_input_signature), nest.flatten(given), strict=False
        ):
            is_plain = isinstance(traced, int | float | str)
            if is_plain and value is not traced and (_is_array(value) or value != traced):
                raise TypeError(located(f"this trace is for the value {traced!r}, not {value!r}"))
        if _must_inline():
            return self.function.inlined()(*given[0], **given[1])
        return self.call_with(given)

    def _completed(self, arguments: Sequence[object], keywords: Mapping[str, object]) -> Arguments:
        """A Python value that the trace was made for may be left out."""
        bind = self.function._parameters.bind_partial
        positional, named = self.structured_input_signature
        if len(arguments) == len(positional) and not keywords and not named:
            return tuple(arguments), {}
        bound = bind(*arguments, **keywords)
        for name, value in bind(*positional, **named).arguments.items():
            if not any(isinstance(leaf, TensorSpec) for leaf in nest.flatten(value)):
                bound.arguments.setdefault(name, value)
        return bound.args, bound.kwargs

    def signature(self) -> tuple[Callable[..., Any], Sequence[Any]]:
        """What `trace_program` takes."""
        arguments, keywords = self.structured_input_signature
        if any(isinstance(leaf, TensorSpec) for leaf in nest.flatten(keywords)):
            raise ValueError("a function with keyword-only tensors cannot be exported")
        return functools.partial(self.function.python_function, **keywords), arguments


def lacks_rank(arguments: object) -> bool:
    return any(isinstance(x, TensorSpec) and x.shape.rank is None for x in nest.flatten(arguments))


def with_ranks_of(specs: object, given: object) -> Arguments:
    """Each TensorSpec that has no rank takes that of its tensor."""
    ranked: Arguments = nest.map_structure(
        lambda spec, x: spec._with_rank_of(x) if isinstance(spec, TensorSpec) else spec,
        specs,
        given,
    )
    return ranked


class AnyRankFunction(ConcreteFunction):
    """For a TensorSpec without a rank. A graph has fixed ranks, so each call finds its trace."""

    def __init__(self, function: Function, arguments: Sequence[Any], keywords: Mapping[str, Any]):
        self.function = function
        self.structured_input_signature = arguments, keywords

    @property
    def recording(self) -> Recording:  # type: ignore[override]
        raise ValueError("this needs a rank, which the shape None lacks: give None for each size")

    def call_with(self, given: Arguments) -> Structure[Tensor | None]:
        ranked = with_ranks_of(self.structured_input_signature, given)
        return self.function._trace(ranked).call_with(given)


def _must_inline() -> bool:
    """Within a trace, a tape or an observed run, every operation has to be seen."""
    frame = current.frame
    return bool(frame.traced or frame.tapes or frame.observer or _Settings.eager)


class _Identity:
    """A key for an object that keeps it alive, so that no other takes its id."""

    def __init__(self, item: object) -> None:
        self.item = item

    def __hash__(self) -> int:
        return id(self.item)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.item is other.item


def _key(leaf: object) -> Hashable:
    if isinstance(leaf, float):
        return leaf.hex()
    if isinstance(leaf, Variable) or not isinstance(leaf, Hashable):
        return _Identity(leaf)
    return type(leaf), leaf


def _trace_key(described: Arguments) -> Hashable:
    return nest.outline(described), *map(_key, nest.flatten(described))


class Function:
    """See `function`."""

    def __init__(
        self,
        python_function: Callable[..., Any],
        input_signature: Sequence[Structure[TensorSpec]] | None = None,
        jit_compile: bool | None = False,
        autograph: bool = True,
    ) -> None:
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple)
            and all(isinstance(spec, TensorSpec) for spec in nest.flatten(input_signature))
        ):
            raise TypeError("input_signature is a list with a TensorSpec for each argument")
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = None if input_signature is None else tuple(input_signature)
        self.jit_compile = bool(jit_compile)
        self.autograph = autograph
        self._parameters = inspect.signature(python_function)
        self._traces: dict[Hashable, ConcreteFunction] = {}
        # Calls that ran as part of a tape or of another trace, and so made no trace of their own.
        self._inlined_calls: dict[Hashable, Arguments] = {}
        self._loaded: list[ConcreteFunction] = []  # the one that ran last is last
        self._runs_eagerly = False
        self._lock = ForkSafeLock()

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        """Each instance of a class has traces of its own."""
        if instance is None:
            return self
        methods = instance.__dict__.setdefault("_traced_methods", {})
        if self not in methods or methods[self].python_function.__self__ is not instance:
            method = self.python_function.__get__(instance, owner)
            methods[self] = Function(method, self.input_signature, self.jit_compile, self.autograph)
        bound: Function = methods[self]
        return bound

    def bound(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Arguments:
        """Arguments by position wherever they can be, however the caller passed them."""
        if not keywords:
            return tuple(arguments), {}
        bound = self._parameters.bind(*arguments, **keywords)
        return bound.args, bound.kwargs

    def _trace(self, described: Arguments) -> ConcreteFunction:
        key = _trace_key(described)
        with self._lock:
            if lacks_rank(described):
                self._traces.setdefault(key, AnyRankFunction(self, *described))
            if key not in self._traces:
                concrete = ConcreteFunction(self, *described)
                # A function may make its variables once, as a layer does; but not on every call.
                if concrete.recording.created:
                    concrete = ConcreteFunction(self, *described)
                if concrete.recording.created:
                    raise ValueError(
                        located("this function makes a new variable on every call: make it once")
                    )
                self._traces[key] = concrete
                if len(self._traces) == _TRACES_BEFORE_WARNING:
                    warnings.warn(
                        f"{self.python_function} has been traced {len(self._traces)} times. Pass "
                        "tensors for numbers that vary, and an input_signature for sizes that do.",
                        stacklevel=3,
                    )
            return self._traces[key]

    def note_run(self, concrete: ConcreteFunction) -> None:
        if self._loaded[-1:] == [concrete]:
            return
        with self._lock:
            self._loaded = [*(other for other in self._loaded if other is not concrete), concrete]
            if len(self._loaded) > _MOST_LOADED_TRACES:
                self._loaded.pop(0).release()

    def _described(self, given: Arguments) -> Arguments:
        return nest.map_structure(lambda x: TensorSpec.from_tensor(x) if _is_array(x) else x, given)

    def get_concrete_function(self, *arguments: Any, **keywords: Any) -> ConcreteFunction:
        """The trace for these arguments, among which a TensorSpec stands for a tensor."""
        if (specs := self.input_signature) is not None:
            if (arguments or keywords) and any(x.shape.rank is None for x in nest.flatten(specs)):
                given, _ = self.bound(arguments, keywords)
                specs = nest.map_structure(TensorSpec._with_rank_of, specs, given)
            return self._trace((specs, {}))
        return self._trace(self._described(self.bound(arguments, keywords)))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        given = self.bound(arguments, keywords)
        if self.input_signature is not None:
            given = fitted((self.input_signature, {}), given)
        # No graph holds text, so a function of string tensors is plain Python.
        is_traceable = not any(isinstance(leaf, StringTensor) for leaf in nest.flatten(given))
        if is_traceable and not _must_inline() and (concrete := self._trace_unless_eager(*given)):
            return concrete.call_with(given)
        arguments, keywords = nest.map_structure(lambda x: operand(x) if _is_array(x) else x, given)
        results = self.inlined()(*arguments, **keywords)
        if self.input_signature is None and len(self._inlined_calls) < _MOST_NOTED_CALLS:
            self._note_call(given)
        return results

    def _note_call(self, given: Arguments) -> None:
        def described(leaf: object) -> object:
            is_tensor = _is_array(leaf) or isinstance(leaf, StringTensor)
            return TensorSpec.from_tensor(leaf) if is_tensor else leaf  # type: ignore[arg-type]

        # Other objects are not kept alive, and could not be saved.
        arguments = nest.map_structure(described, given)
        if all(
            isinstance(x, TensorSpec | int | float | str | None) for x in nest.flatten(arguments)
        ):
            self._inlined_calls[_trace_key(arguments)] = arguments

    def known_arguments(self) -> list[Arguments]:
        """Its input_signature, or else each kind of arguments that it has been given."""
        if self.input_signature is not None:
            return [(self.input_signature, {})]
        traced = {key: each.structured_input_signature for key, each in self._traces.items()}
        return list((self._inlined_calls | traced).values())

    def inlined(self) -> Callable[..., Any]:
        return as_traced(self.python_function) if self.autograph else self.python_function

    def _trace_unless_eager(
        self, arguments: Sequence[object], keywords: Mapping[str, object]
    ) -> ConcreteFunction | None:
        """None for a function that does what no graph can repeat, such as `next(iterator)`."""
        if self._runs_eagerly:
            return None
        try:
            return self.get_concrete_function(*arguments, **keywords)
        except EagerOnlyError as error:
            if self.jit_compile:
                raise
            self._runs_eagerly = True
            name = getattr(self, "__name__", "this function")
            warnings.warn(
                f"{name} runs eagerly, which is slower, because {error.action} cannot be traced. "
                "Move the work on tensors into an ef.function of its own, and call that.",
                stacklevel=3,
            )
            return None

    def pretty_printed_concrete_signatures(self) -> str:
        """A line for each kind of arguments that it has been given."""
        lines = []
        for arguments, keywords in self.known_arguments():
            named = self._parameters.bind_partial(*arguments, **keywords).arguments
            listed = ", ".join(f"{name}={value!r}" for name, value in named.items())
            lines.append(f"{getattr(self, '__name__', 'function')}({listed})")
        return "\n".join(lines)

    def experimental_get_tracing_count(self) -> int:
        return len(self._traces)

    def signature(self) -> tuple[Callable[..., Any], Sequence[Any]]:
        """What `trace_program` takes."""
        if self.input_signature is not None:
            return self.python_function, self.input_signature
        if len(self._traces) != 1:
            raise ValueError(
                "the function's input types are not settled: give it an input_signature, "
                "or pass get_concrete_function(...)"
            )
        return next(iter(self._traces.values())).signature()


@overload
def function(
    func: Callable[..., Any],
    input_signature: Sequence[Structure[TensorSpec]] | None = None,
    *,
    jit_compile: bool | None = False,
    reduce_retracing: bool = False,
    autograph: bool = True,
) -> Function: ...
@overload
def function(
    func: None = None,
    input_signature: Sequence[Structure[TensorSpec]] | None = None,
    *,
    jit_compile: bool | None = False,
    reduce_retracing: bool = False,
    autograph: bool = True,
) -> Callable[[Callable[..., Any]], Function]: ...
def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Structure[TensorSpec]] | None = None,
    *,
    jit_compile: bool | None = False,
    reduce_retracing: bool = False,
    autograph: bool = True,
) -> Function | Callable[[Callable[..., Any]], Function]:
    """Trace a function into a graph, and run that on the runtime, or on XLA with `jit_compile`.

    It is traced again for each new shape or type of a tensor or array, each new value of a Python
    argument and each other Variable. With an `input_signature` it is traced once. With `autograph`,
    Python's `if`, `while` and `for` on traced tensors become branches and loops of the graph.
    """
    if func is None:
        return lambda func: Function(func, input_signature, jit_compile, autograph)
    return Function(func, input_signature, jit_compile, autograph)
