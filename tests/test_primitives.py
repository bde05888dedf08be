"""Every primitive of the table, on seeded random cases from tests/support/cases_*.py.

The shape rule, the runtime's kernel and the XLA lowering are held to the NumPy reference, and the
gradient to finite differences. EDGEFLOW_CASES sets the number of cases for each primitive.
"""

import functools
import os
from dataclasses import dataclass

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.autodiff import backward
from edgeflow.autodiff.formulas import through_formula
from edgeflow.core import native
from edgeflow.core.tracing import record
from edgeflow_converter import primitives
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Node, Program, constant, dims, evaluate, parameter
from edgeflow_converter.primitives import TABLE, Activation
from support.cases import Case, Draw, generator_for
from support.digests import canonical_bytes
from support.instruction_sets import RUNNABLE, interpreter_on

# Enough for each activation to come up in float32 and in another type.
CASES = int(os.environ.get("EDGEFLOW_CASES", 2 * len(Activation)))
every_primitive = pytest.mark.parametrize("name", sorted(TABLE))
every_traced = pytest.mark.parametrize("name", sorted(n for n in TABLE if TABLE[n].traced))


@dataclass
class Trial:
    """A case as a graph, in which each operand is a constant, an input, or one with free sizes."""

    case: Case
    graph: Graph
    arguments: list
    expected: list
    description: str


def drawn(name, index, smooth=False):
    generator = generator_for(TABLE[name])
    assert generator, f"{name} has no cases: add a generator in tests/support/cases_*.py"
    draw = Draw(name, index, smooth)
    case = generator(draw, TABLE[name])
    case.operands = [None if x is None else np.asarray(x) for x in case.operands]
    return draw, case


def reference(name, case, operands):
    return list(TABLE[name].evaluate(operands, TABLE[name]._complete(case.attributes)))


def expected_results(name, case):
    """Where rounding may differ, the reference runs in float64: the error is the kernel's."""
    plain = reference(name, case, case.operands)
    nested = any(isinstance(attribute, Graph) for attribute in case.attributes.values())
    if nested or not (case.ulps or case.spread) or plain[0].dtype.kind != "f":
        return plain
    wide = [x if x is None or x.dtype.kind != "f" else x.astype(np.float64) for x in case.operands]
    with np.errstate(over="ignore"):
        return [
            y.astype(own.dtype) for y, own in zip(reference(name, case, wide), plain, strict=True)
        ]


def some_free(draw, shape):
    """Equal sizes share a name or not, by chance."""
    return [draw.choice([size, None, f"n{size}"]) for size in shape]


def as_trial(name, draw, case, constants):
    values, arguments = [], []
    for place, x in enumerate(case.operands):
        if x is None or place in constants:
            values.append(x if x is None else constant(x))
            continue
        free = place not in case.fixed + case.sizes and draw.chance(0.4)
        values.append(parameter(x.dtype, some_free(draw, x.shape) if free else x.shape))
        arguments.append(x)
    results = TABLE[name](*values, **case.attributes)
    inputs = tuple(x for x in values if x is not None and x.array is None)
    graph = Graph(inputs, tuple(results) if TABLE[name].multiple else (results,))
    shown = [
        (v, x.shape, "constant" * (v.array is not None))
        for v, x in zip(values, case.operands, strict=True)
        if x is not None
    ]
    description = f"case {draw.index}: {name}{shown} {case.attributes}"
    return Trial(case, graph, arguments, expected_results(name, case), description)


@functools.lru_cache(maxsize=1)
def trials(name):
    found = []
    for index in range(CASES):
        draw, case = drawn(name, index)
        # The first stays an input, or the converter would compute the result itself.
        constants = {*case.constant, *(i for i in range(1, len(case.operands)) if draw.chance(0.6))}
        found.append(as_trial(name, draw, case, constants))
    return found


def sum_before_activation(trial):
    """The largest that a product's epilogue takes in. A sum rounds at that size, not at tanh's."""
    node, case = trial.graph.nodes[-1], trial.case
    if node.primitive not in (TABLE["matmul"], TABLE["convolution"]):
        return 0
    plain = node.attributes | {"activation": Activation.NONE}
    return np.abs(node.primitive.evaluate(case.operands, plain)[0]).max(initial=0)


def assert_agrees(actual, trial, *, slack=0):
    """`slack` more ulps are allowed, and with any, subnormal numbers may count as zero."""
    assert not isinstance(actual, str), f"{trial.description}: {actual}"
    for got, wanted in zip(actual, trial.expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), trial.description
        case = trial.case
        if wanted.dtype.kind == "f":
            limits, finite = np.finfo(wanted.dtype), wanted[np.isfinite(wanted)].astype(np.float64)
            # Terms near 1 may cancel in a small result, so the scale is at least that.
            scale = max(np.abs(finite).max(initial=0), 1)
            if case.attributes.get("activation"):
                scale = max(scale, sum_before_activation(trial))
            absolute = case.spread * float(limits.eps) * scale
            absolute += float(limits.tiny) * 2 if case.ulps or slack else 0
            relative = (case.ulps + slack) * float(limits.eps)
            got, wanted = got.astype(np.float64), wanted.astype(np.float64)
            with np.errstate(all="ignore"):
                wrong = ~np.isclose(got, wanted, relative, absolute, equal_nan=True)
        else:
            wrong = (
                np.abs(got.astype(np.int64) - wanted) > case.steps if case.steps else got != wanted
            )
        place = tuple(np.argwhere(wrong)[0]) if wrong.any() else None
        assert place is None, (
            f"{trial.description}: {got[place]!r} for {wanted[place]!r} at {place}, and "
            f"{wrong.sum() - 1} more; {operands_at(place, trial, wanted.shape)}"
        )


def operands_at(place, trial, shape):
    nodes = trial.graph.nodes
    if not nodes or not nodes[-1].primitive.elementwise:
        return ""
    return [np.broadcast_to(x, shape)[place] for x in trial.case.operands if x is not None]


@every_primitive
def test_shape_rule_gives_the_types_of_the_reference(name):
    for trial in trials(name):
        known = {}
        pairs = [*zip(trial.graph.inputs, trial.arguments, strict=True)]
        for value, array in [*pairs, *zip(trial.graph.outputs, trial.expected, strict=True)]:
            assert (value.dtype, value.ndim) == (array.dtype, array.ndim), trial.description
            for dim, size in zip(value.shape, array.shape, strict=True):
                promised = known.setdefault(dim, size) if isinstance(dim, dims.Symbol) else dim
                assert promised == size, trial.description


def rotated(x, axis):
    return x if axis is None else np.roll(x, 1, axis)


@every_primitive
def test_axis_map_holds_when_the_slices_along_an_axis_change_places(name):
    for index in range(CASES):
        draw, case = drawn(name, index)
        if draw.large:
            continue
        values = [None if x is None else constant(x) for x in case.operands]
        axis_map = Node(TABLE[name], values, TABLE[name]._complete(case.attributes)).axis_map()
        for target in {target for axes in axis_map for target in axes} - {None}:
            operands = [
                rotated(x, axes.index(target) if target in axes else None)
                for x, axes in zip(case.operands, axis_map, strict=False)
            ]
            before, after = reference(name, case, case.operands), reference(name, case, operands)
            for old, new in zip(before, after, strict=True):
                message = f"case {index}, axis {target}"
                np.testing.assert_allclose(new, rotated(old, target), 2e-3, 2e-3, err_msg=message)


@pytest.mark.parametrize("name", sorted(n for n in TABLE if TABLE[n].formula))
def test_formula_agrees_with_the_reference(name):
    for index in range(CASES):
        _, case = drawn(name, index, smooth=True)
        inputs = [None if x is None else parameter(x.dtype, x.shape) for x in case.operands]
        results = TABLE[name].formula(*inputs, **TABLE[name]._complete(case.attributes))
        graph = Graph(tuple(x for x in inputs if x is not None), tuple(ef.nest.flatten(results)))
        actual = evaluate(graph, [x for x in case.operands if x is not None])
        for got, wanted in zip(actual, reference(name, case, case.operands), strict=True):
            close = 1000 * np.finfo(wanted.dtype).eps
            np.testing.assert_allclose(got, wanted, close, close, err_msg=f"case {index}")


@every_primitive
def test_the_package_exports_it(name):
    assert getattr(primitives, name, None) is TABLE[name], "add it to its module's __all__"


def assert_same_on_every_path(graphs, arguments):
    """Runs each graph on each set that runs here and on several threads; gives the one result."""
    signatures = {name: native.with_ports(graph) for name, graph in graphs.items()}
    model = compile_program(Program(signatures))
    feeds = {
        name: {port.name: x for port, x in zip(graph.input_ports, given, strict=True)}
        for (name, graph), given in zip(signatures.items(), arguments, strict=True)
    }

    def results_on(instruction_set, threads):
        interpreter = interpreter_on(instruction_set, model, threads)
        return {name: list(interpreter.run(feeds[name], name).values()) for name in feeds}

    fastest, *others = RUNNABLE
    first = results_on(fastest, 1)
    for instruction_set, threads in [(fastest, 2), (fastest, 3), *((name, 1) for name in others)]:
        for name, outputs in results_on(instruction_set, threads).items():
            same = list(map(canonical_bytes, outputs)) == list(map(canonical_bytes, first[name]))
            assert same, f"{name}: other bytes on {instruction_set} with {threads} threads"
    return first.values()


@every_primitive
def test_kernel_agrees_with_the_reference_and_has_the_same_bytes_everywhere(name):
    graphs = {trial.description: trial.graph for trial in trials(name)}
    results = assert_same_on_every_path(graphs, [t.arguments for t in trials(name)])
    for actual, trial in zip(results, trials(name), strict=True):
        assert_agrees(actual, trial)


def without_subnormals(x):
    if not is_float(x):
        return x
    return np.where(np.abs(x) < np.finfo(x.dtype).tiny * 1e3, x.dtype.type(0), x)


@every_traced
def test_xla_lowering_agrees_with_the_reference(name):
    """XLA flushes subnormal numbers, and takes no size from a tensor's values."""
    xla = pytest.importorskip("edgeflow.xla", exc_type=ImportError)
    chosen = []
    every_case = CASES >= 50 or name == "activation"
    for index in range(CASES) if every_case else [0, *range(2, 9), 10]:
        draw, case = drawn(name, index)
        case.operands = [without_subnormals(x) for x in case.operands]
        constants = {*case.constant, *case.sizes}
        chosen.append(as_trial(name, draw, case, constants))
    graphs = [trial.graph for trial in chosen]
    joined = Graph(sum((g.inputs for g in graphs), ()), sum((g.outputs for g in graphs), ()))
    outputs = iter(xla.compile_graph(joined)(*(x for trial in chosen for x in trial.arguments)))
    for trial in chosen:
        assert_agrees([np.asarray(next(outputs)) for _ in trial.expected], trial, slack=8)


def is_float(x):
    return x is not None and x.dtype.kind == "f"


def check_gradient(name, draw, case):
    places = [i for i, x in enumerate(case.operands) if is_float(x)]
    results = reference(name, case, case.operands)
    weights = [draw.array(y.shape, y.dtype) if is_float(y) else None for y in results]
    if not places or all(w is None for w in weights):
        return

    def with_floats(floats):
        return [
            dict(zip(places, floats, strict=True)).get(i, x) for i, x in enumerate(case.operands)
        ]

    def gradients(*floats):
        with ef.GradientTape() as tape:
            tape.watch(floats)
            outputs = ef.nest.flatten(TABLE[name](*with_floats(floats), **case.attributes))
        seeded = [(y, w) for y, w in zip(outputs, weights, strict=True) if w is not None]
        targets, seeds = zip(*seeded, strict=True)
        return tape.gradient(targets, floats, seeds, unconnected_gradients="zero")

    def weighted_sum(floats):
        outputs = reference(name, case, with_floats(floats))
        return sum(
            np.sum(np.where(np.isfinite(y), y, 0) * w, dtype=np.float64)
            for y, w in zip(outputs, weights, strict=True)
            if w is not None
        )

    floats = [case.operands[i] for i in places]
    description = f"case {draw.index}: {name}{[x.shape for x in floats]} {case.attributes}"
    eager = [g.numpy() for g in gradients(*map(ef.constant, floats))]
    for i, (x, gradient) in enumerate(zip(floats, eager, strict=True)):
        assert (gradient.dtype, gradient.shape) == (x.dtype, x.shape), description
        step, tolerance = (1e-6, 1e-5) if x.dtype == np.float64 else (1e-2, 1e-2)
        direction = draw.array(x.shape, x.dtype)
        ahead, behind = (
            weighted_sum([*floats[:i], np.asarray(x + s * direction), *floats[i + 1 :]])
            for s in (step, -step)
        )
        slope = pytest.approx((ahead - behind) / (2 * step), rel=tolerance, abs=tolerance)
        assert np.sum(gradient * direction) == slope, f"operand {places[i]} of {description}"

    specs = [
        ef.TensorSpec(x.shape if i in case.fixed else some_free(draw, x.shape), x.dtype)
        for i, x in zip(places, floats, strict=True)
    ]
    for traced, gradient in zip(
        evaluate(record(gradients, specs).graph, floats), eager, strict=True
    ):
        close = 1e-9 if gradient.dtype == np.float64 else 1e-4
        np.testing.assert_allclose(traced, gradient, close, close, err_msg=description, strict=True)


@every_traced
def test_gradient_agrees_with_finite_differences_eagerly_and_traced_with_free_sizes(name):
    for index in range(CASES // 2):
        check_gradient(name, *drawn(name, index, smooth=True))


def test_a_gradient_follows_from_a_formula(monkeypatch):
    monkeypatch.setitem(backward.RULES, primitives.layer_norm, through_formula)
    for index in range(4):
        check_gradient("layer_norm", *drawn("layer_norm", index, smooth=True))
