"""From a fused float program to a finished one in a quantized mode."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Node, Program, constant
from edgeflow_converter.ir.rewrite import Inputs, Results, everywhere, rewrite
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes import finish
from edgeflow_converter.passes.matching import is_stored
from edgeflow_converter.passes.stages import Observer, Stage, each_graph
from edgeflow_converter.quantization import compression, equalization, layers
from edgeflow_converter.quantization.attention import with_float16_tiles, with_rounded_attention
from edgeflow_converter.quantization.budget import judging, with_margin
from edgeflow_converter.quantization.calibrated import IntegerModel, channel_ranges
from edgeflow_converter.quantization.calibration import Samples
from edgeflow_converter.quantization.compensation import input_moments
from edgeflow_converter.quantization.exemptions import layers_matching
from edgeflow_converter.quantization.learned import has_learned_ranges, take_learned_ranges
from edgeflow_converter.quantization.listing import float_layers
from edgeflow_converter.quantization.placement import PortTypes
from edgeflow_converter.quantization.search import fewest_exceptions
from edgeflow_converter.quantization.weights import Weights

_FORMS = {"float16": compression.float16, "dynamic": compression.dynamic, "int4": compression.int4}
MODES = ("float16", "dynamic", "int8", "int4")

WIDEN = Stage("float32-weights", "Weights that came as float16 are float32 constants.")
EQUALIZE = Stage(
    "equalize", "The function is the same, and channels that will share a scale have like ranges."
)
QUANTIZE = Stage(
    "quantize", "Ops are still float, with quantize, dequantize or cast around the chosen layers."
)


@dataclass(frozen=True)
class Recipe:
    mode: str
    max_error: float | None = None
    equalize: bool = True
    ports: PortTypes = field(default_factory=PortTypes)
    keep_float: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            listed = ", ".join(f'"{mode}"' for mode in MODES)
            raise ConversionError(f"quantize must be one of {listed}, not {self.mode!r}")
        if self.max_error is not None and not 0 <= self.max_error < float("inf"):
            raise ConversionError(f"max_error must be a number of 0 or more, not {self.max_error}")
        if self.ports and self.mode != "int8":
            raise ConversionError(f'integer inputs and outputs need "int8", not "{self.mode}"')


class _CompressedModel:
    """As `IntegerModel`, for the other modes."""

    def __init__(self, program: Program, mode: str, samples: Samples) -> None:
        self.program, self.weights, self._form = program, Weights(program), _FORMS[mode]
        if mode == "int4" and samples:
            nodes = (
                n for n in layers.weighted_nodes(program) if compression.takes_int4(n, self.weights)
            )
            self.weights.moments = input_moments(program, samples, nodes)

    def written(self, chosen: Collection[Node]) -> Program:
        return each_graph(
            lambda graph: compression.compressed(graph, self._form, chosen, self.weights),
            self.program,
        )


def _with_float32_weights(program: Program) -> Program:
    """Weights that came as float16 are quantized like any others."""

    def rule(node: Node, operands: Inputs) -> Results:
        stored = node.named(operands).x.array if node.primitive is p.cast else None
        if stored is None or stored.dtype.kind != "f" or node.output.dtype != FLOAT32:
            return None
        return constant(stored.astype(FLOAT32))

    return each_graph(lambda graph: everywhere(lambda g: rewrite(g, rule), graph), program)


def _prepared(
    program: Program,
    recipe: Recipe,
    samples: Samples,
    exempt: Collection[str],
    observer: Observer | None,
) -> IntegerModel | _CompressedModel:
    learned = None
    if recipe.mode == "int8" and has_learned_ranges(program):
        program, learned = take_learned_ranges(program)
    elif recipe.equalize and recipe.mode != "float16":
        if samples:
            program = equalization.equalized(program, channel_ranges(program, samples))
        else:
            program = equalization.equalized_without_data(program)
    EQUALIZE.done(program, observer)
    if recipe.mode != "int8":
        return _CompressedModel(program, recipe.mode, samples)
    has_budget = recipe.max_error is not None
    return IntegerModel(
        program,
        samples,
        learned,
        ports=recipe.ports,
        any_layers=has_budget or bool(exempt),
        exempt=exempt,
        headroom=has_budget,
    )


def _within_budget(
    source: Program,
    model: IntegerModel | _CompressedModel,
    groups: list[list[Node]],
    samples: Samples,
    budget: float,
) -> list[list[Node]]:
    def without(kept: Collection[int]) -> Program:
        return model.written({n for i, group in enumerate(groups) if i not in kept for n in group})

    def harm(run: range) -> float:
        return judge.rough_error(model.written({node for index in run for node in groups[index]}))

    sizes = [layers.weights_of(group[0]).size for group in groups]
    with judging(source, samples) as judge:
        aim = with_margin(budget, judge.sample_count)
        kept = fewest_exceptions(sizes, harm, lambda kept: judge.accepts(without(kept), aim))
        # Integer inputs and outputs may use up the margin by themselves.
        if kept is None and judge.accepts(without(range(len(groups))), budget):
            kept = frozenset(range(len(groups)))
        if kept is None:
            least = judge.error(without(range(len(groups))))
            raise ConversionError(
                f"max_error={budget:g} cannot be met: with every layer in float the error is "
                f"still {least:.2g}; raise it, or keep the inputs and outputs float"
            )
    return [group for index, group in enumerate(groups) if index not in kept]


def _require_inputs(program: Program, recipe: Recipe, samples: Samples) -> None:
    came_quantized = any(
        node.primitive is p.dequantize and is_stored(node.output)
        for node in layers.all_nodes(program)
    )
    if came_quantized and not layers.weighted_nodes(program):
        raise ConversionError("the model is quantized already: convert it without quantize")
    needs_ranges = recipe.mode == "int8" and not has_learned_ranges(program)
    if not samples and (needs_ranges or recipe.max_error is not None):
        need = '"int8"' if needs_ranges else "max_error"
        other = '; or use "dynamic", which needs none' if recipe.max_error is None else ""
        raise ConversionError(
            f"{need} needs calibration data: give about 100 real inputs as calibration= "
            f"(--calibration){other}"
        )


def quantize_program(
    program: Program, recipe: Recipe, samples: Samples, observer: Observer | None = None
) -> Program:
    """`program` is a result of `passes.fuse`. The provenance says what was done."""
    program = WIDEN.done(_with_float32_weights(program), observer)
    _require_inputs(program, recipe, samples)
    exempt = layers_matching(program, recipe.keep_float)
    model = _prepared(program, recipe, samples, exempt, observer)
    weights = model.weights
    if recipe.mode == "float16":
        groups = [
            g for g in weights.groups() if weights.float16(layers.weights_of(g[0])) is not None
        ]
    else:
        groups = [g for g in weights.groups() if weights.is_roundable(g[0])]
    groups = [g for g in groups if exempt.isdisjoint(map(layers.name_of, g))]
    if recipe.max_error is not None:
        groups = _within_budget(program, model, groups, samples, recipe.max_error)
    chosen = {node for group in groups for node in group}
    written = model.written(chosen)
    # A budget is met by measuring, and these two steps come after the measurements.
    if recipe.max_error is None:
        written = with_float16_tiles(written)
        if recipe.mode in ("dynamic", "int4"):
            written = with_rounded_attention(written, exempt)
    result = finish(QUANTIZE.done(written, observer), observer)
    listed = float_layers(model.program, chosen, result, steps=recipe.mode == "int8")
    max_error = None if recipe.max_error is None else float(recipe.max_error)
    provenance = replace(
        program.provenance, mode=recipe.mode, max_error=max_error, float_layers=listed
    )
    return replace(result, provenance=provenance)
