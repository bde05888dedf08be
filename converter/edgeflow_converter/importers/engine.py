"""The reference that a converted model is compared with: its source's own engine, if that runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from edgeflow_converter.ir import Array, Graph, Program, evaluate
from edgeflow_converter.ir.task import RawSample

Arrays: TypeAlias = dict[str, Array]
# From a signature's name and its inputs to tensors, all by name.
Run: TypeAlias = Callable[[str, Arrays], Arrays]


@dataclass(frozen=True)
class Engine:
    """An implementation of a model that is independent of the runtime.

    `run` gives the outputs, and keeps any state until `reset`. `intermediates` gives the outputs
    and as many of the source's other tensors as it can, from the initial state. `unchecked` says
    why it cannot vouch for the importer, if it relies on that itself. `answer` takes a photo,
    a text or a sound through the source's own processor, and gives the outputs of a pipeline.
    """

    name: str
    run: Run
    intermediates: Run | None = None
    reset: Callable[[], None] = lambda: None
    unchecked: tuple[str, ...] = ()
    answer: Callable[[RawSample], Arrays | str] | None = None


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


def importer_unchecked(reason: str) -> tuple[str, ...]:
    return (f"{reason}, so edgeflow's own import is the reference: the importer is unverified",)


def numpy_engine(program: Program, unchecked: tuple[str, ...] = ()) -> Engine:
    """The program itself, on the primitives' NumPy references."""
    state: Arrays = {}

    def run(signature: str, feeds: Arrays) -> Arrays:
        graph = program.signatures[signature]
        results = evaluate(graph, arguments_of(graph, feeds, state))
        names = [port.name for port in graph.output_ports]
        state.update(zip((x.name for x in graph.states), results[len(names) :], strict=True))
        return dict(zip(names, results, strict=False))

    return Engine("the NumPy reference", run, reset=state.clear, unchecked=unchecked)


def arguments_of(graph: Graph, feeds: Arrays, state: Mapping[str, Array]) -> list[Array]:
    inputs = [feeds[port.name] for port in graph.input_ports]
    return inputs + [state.get(each.name, each.initial) for each in graph.states]


def joined(engines: Mapping[str, tuple[Engine, str]]) -> Engine:
    """One engine for several sources. Each signature has its engine, and its own name there."""

    def run(signature: str, feeds: Arrays) -> Arrays:
        engine, own_name = engines[signature]
        return engine.run(own_name, feeds)

    def intermediates(signature: str, feeds: Arrays) -> Arrays:
        engine, own_name = engines[signature]
        return (engine.intermediates or engine.run)(own_name, feeds)

    def reset() -> None:
        for engine, _ in engines.values():
            engine.reset()

    names = dict.fromkeys(engine.name for engine, _ in engines.values())
    unchecked = tuple(
        f'for "{signature}", {reason}'
        for signature, (engine, _) in engines.items()
        for reason in engine.unchecked
    )
    return Engine(" and ".join(names), run, intermediates, reset, unchecked)


def with_feedback(engine: Engine, program: Program, pairs: Mapping[str, str]) -> Engine:
    """Feeds outputs back to inputs, as `program` does, whose states those pairs became.

    The feeds of its `intermediates` may hold those states too.
    """
    state: Arrays = {}

    def initial(signature: str) -> Arrays:
        return {x.name: x.initial for x in program.signatures[signature].states if x.name in pairs}

    def run(signature: str, feeds: Arrays) -> Arrays:
        held = {name: state.get(name, array) for name, array in initial(signature).items()}
        results = engine.run(signature, feeds | held)
        state.update({name: results[pairs[name]] for name in held})
        return results

    def intermediates(signature: str, feeds: Arrays) -> Arrays:
        return (engine.intermediates or engine.run)(signature, initial(signature) | feeds)

    def reset() -> None:
        state.clear()
        engine.reset()

    return replace(engine, run=run, reset=reset, intermediates=intermediates)
