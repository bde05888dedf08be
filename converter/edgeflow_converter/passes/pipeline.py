"""The passes in their order, each with what holds after it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Node, Program
from edgeflow_converter.passes import (
    activations,
    arithmetic,
    attention,
    compressed,
    control,
    epilogues,
    folding,
    integer,
    layout,
    movement,
    norms,
    products,
    training,
    winograd,
)
from edgeflow_converter.passes.caches import recognise_caches
from edgeflow_converter.passes.elementwise_fusion import fuse_elementwise
from edgeflow_converter.passes.legalize import legalize
from edgeflow_converter.passes.rewriter import Rules
from edgeflow_converter.passes.scheduling import schedule
from edgeflow_converter.passes.sharing import share_transposed
from edgeflow_converter.passes.stages import Observer, Pass, each_graph, run_passes

# Any rule may leave constants to fold or steps that do nothing, so these run beside most others.
_SIMPLIFY = folding.RULES + movement.RULES + compressed.RULES + arithmetic.RULES + control.RULES
_RECOGNISE = _SIMPLIFY + activations.RULES + norms.RULES + attention.RULES + attention.TRANSPOSES
_SINK = _SIMPLIFY + attention.TRANSPOSES + layout.RULES
_SINK_SPECULATIVELY = _SINK + layout.SPECULATIVE + products.RESHAPING + epilogues.BIASES
_FUSE_EPILOGUES = (
    _SIMPLIFY
    + movement.AFTER_LAYOUT
    + products.RULES
    + products.RESHAPING
    + arithmetic.AFTER_RECOGNITION
    + epilogues.RULES
    + norms.EPILOGUES
)


def _has(graph: Graph, wanted: Callable[[Node], bool]) -> bool:
    return any(map(wanted, graph.all_nodes()))


def _run(rules: Rules, graph: Graph) -> Graph:
    return schedule(rules(graph))


def _with_rules(
    rules: Rules, only_with: Callable[[Node], bool] | None = None
) -> Callable[[Program], Program]:
    """Runs the rules on each signature. With `only_with`, only on those that have such a node."""

    def transform(graph: Graph) -> Graph:
        return _run(rules, graph) if only_with is None or _has(graph, only_with) else graph

    return partial(each_graph, transform)


def _legalize(graph: Graph) -> Graph:
    return legalize(schedule(graph))


def _sink_transposes(rules: Rules, graph: Graph) -> Graph:
    """Sinking is greedy, so its result is kept only if it moves no more elements than before."""
    sunk = _run(rules, graph)
    return sunk if layout.elements_transposed(sunk) <= layout.elements_transposed(graph) else graph


def _channels_last(graph: Graph) -> Graph:
    if not _has(graph, lambda node: node.primitive is p.transpose):
        return graph
    graph = _sink_transposes(_SINK, graph)
    if _has(graph, layout.may_speculate):
        graph = _sink_transposes(_SINK_SPECULATIVELY, graph)
    # A norm over channels can only be recognised now that they are the last axis.
    return _run(_RECOGNISE, graph)


def _caches(graph: Graph) -> Graph:
    recognised = recognise_caches(graph)
    return graph if recognised is graph else _run(_SIMPLIFY, recognised)


def _to_integer_ops(graph: Graph) -> Graph:
    if not _has(graph, integer.applies):
        return graph
    graph = _run(_SIMPLIFY, graph)
    for rules in integer.ROUNDS:
        graph = _run(rules + _SIMPLIFY, graph)
    return graph


FLOAT_PASSES = (
    Pass(
        "legalize",
        "The runtime has a kernel for every node's type. float16 is computed in float32.",
        partial(each_graph, _legalize),
    ),
    Pass(
        "simplify",
        "Constants are folded, equal nodes are one, and steps that do nothing are gone.",
        _with_rules(_SIMPLIFY + attention.HEADS_OUT_OF_BATCH),
    ),
    Pass(
        "recognise",
        "Activations, norms, softmax and attention in a known written-out form are one node each.",
        _with_rules(_RECOGNISE),
    ),
    Pass(
        "channels-last",
        "Transposes have moved towards the outputs, and those that met their inverses are gone.",
        partial(each_graph, _channels_last),
    ),
    Pass(
        "caches",
        "Attention over states that `concatenate` extended now appends to them itself.",
        partial(each_graph, _caches),
    ),
    Pass(
        "epilogues",
        "Products have taken in the padding, scale, bias, residual and activation around them.",
        _with_rules(_FUSE_EPILOGUES),
    ),
    Pass(
        "split-products",
        "A product that was only cut into wide runs of columns is one product for each run.",
        _with_rules(_FUSE_EPILOGUES + products.SPLITTING, only_with=products.is_split),
    ),
    Pass(
        "share-weights",
        "A large matrix that is used both plain and transposed is stored once.",
        share_transposed,
    ),
)

FINISHING_PASSES = (
    Pass(
        "integer-ops",
        "Float ops between dequantize and quantize are integer ops, where the runtime has one.",
        partial(each_graph, _to_integer_ops),
    ),
    Pass(
        "leftover-dequantize",
        "Quantized vectors that no integer op took are floats, and lookups widen only their rows.",
        _with_rules(
            _SIMPLIFY + folding.SMALL_DEQUANTIZE + compressed.LOOKUPS,
            only_with=lambda node: node.primitive is p.dequantize,
        ),
    ),
    Pass(
        "winograd",
        "Each float convolution names its algorithm, which fixes how it rounds.",
        _with_rules(winograd.RULES, only_with=winograd.is_faster),
    ),
    Pass(
        "training",
        "The gradients of pools, dense layers and scans are in the forms that run fastest.",
        _with_rules(training.RULES, only_with=training.applies),
    ),
    Pass(
        "fuse-elementwise",
        "Runs of elementwise nodes are one node each, and fused updates of states come last.",
        partial(each_graph, fuse_elementwise),
    ),
)


def fuse(program: Program, observer: Observer | None = None) -> Program:
    """The passes on floats. The quantizer works on their result."""
    return run_passes(FLOAT_PASSES, program, observer)


def finish(program: Program, observer: Observer | None = None) -> Program:
    """The passes that choose what the runtime runs: no other may follow them."""
    return run_passes(FINISHING_PASSES, program, observer)


def optimize(program: Program, observer: Observer | None = None) -> Program:
    return finish(fuse(program, observer), observer)
