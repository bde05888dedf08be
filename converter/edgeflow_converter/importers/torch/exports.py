"""An exported program, with the names that the caller knows its inputs and outputs by."""

from __future__ import annotations

import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass, field

import torch
from torch.export import ExportedProgram
from torch.export._patches import _register_rnn_while_loop_decomposition
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from edgeflow_converter.importers.engine import first_line

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")


@dataclass(frozen=True)
class Export:
    program: ExportedProgram
    # Each argument as it was traced: a tensor without values, a free integer, or a fixed value.
    inputs: dict[str, object]
    output_names: list[str]
    # What the trace assumed of the sizes, as Python source that is parsed and never run.
    guards: Sequence[str]
    # The name of the input for each expression by which a guard may refer to it.
    references: Mapping[str, str]
    # For PyTorch's symbols, such as s0, the names that they have in the file.
    size_names: Mapping[str, str] = field(default_factory=dict)
    # For a module: runs it on the flattened arguments, with the given tensors as its state.
    call: Callable[[list[object], dict[str, torch.Tensor]], list[object]] | None = None

    @classmethod
    def of(cls, program: ExportedProgram, input_names: Sequence[str] | None = None) -> Export:
        specs = zip(program.graph_signature.input_specs, program.graph.nodes, strict=False)
        nodes = [node for spec, node in specs if spec.kind == InputKind.USER_INPUT]
        names = input_names or [node.name for node in nodes]
        call = program.module_call_graph[0].signature
        assert call is not None
        return cls(
            program,
            {name: node.meta.get("val") for name, node in zip(names, nodes, strict=True)},
            output_names(call.out_spec),
            program._guards_code,
            references_to(names, call.in_spec, call.forward_arg_names),
        )

    @property
    def ports(self) -> dict[str, torch.Tensor | torch.SymInt]:
        """The inputs that the caller gives. The trace holds the values of the others."""
        return {k: x for k, x in self.inputs.items() if isinstance(x, torch.Tensor | torch.SymInt)}

    def size_name(self, size: torch.SymInt) -> str | None:
        """None for a size that is a formula of others."""
        return self.size_names.get(str(size), str(size)) if size.node.expr.is_Symbol else None


def child_keys(context: object, count: int) -> Sequence[str | int]:
    """The keys or fields that a container's context lists, or else its children's places."""
    if isinstance(context, list) and context and isinstance(context[0], list):
        context = context[0]  # a dataclass lists its fields, and then those that are None
    if not isinstance(context, list | tuple) or len(context) != count:
        return range(count)
    return context if all(isinstance(key, str | int) for key in context) else range(count)


def leaf_paths(spec: pytree.TreeSpec) -> list[tuple[str | int, ...]]:
    """For each leaf of a nested structure, the keys, fields and places that lead to it."""
    if spec.is_leaf():
        return [()]
    keys = child_keys(getattr(spec.context, "_fields", spec.context), spec.num_children)
    children = zip(keys, spec.children(), strict=True)
    return [(key, *path) for key, child in children for path in leaf_paths(child)]


def output_names(spec: pytree.TreeSpec) -> list[str]:
    """Keys and fields, such as "logits" or "hidden_states_2", and else "output_0" and so on."""
    paths = [path or (0,) for path in leaf_paths(spec)]
    names = [
        "_".join(map(str, path if isinstance(path[0], str) else ("output", *path)))
        for path in paths
    ]
    return names if len(set(names)) == len(names) else [f"output_{i}" for i in range(len(names))]


def references_to(
    names: Sequence[str], arguments: pytree.TreeSpec, argument_names: Sequence[str] | None
) -> dict[str, str]:
    """`arguments` is the structure of the pair of positional and keyword arguments."""
    references = {f"L['flat_args'][{place}]": name for place, name in enumerate(names)}
    for name, (is_keyword, first, *rest) in zip(names, leaf_paths(arguments), strict=True):
        if is_keyword:
            stems = [f"L[{first!r}]", f"L['kwargs'][{first!r}]"]
        else:
            stems = [f"L['args'][{first}]"]
            for own in (argument_names or ())[int(first) : int(first) + 1]:
                # What `*inputs` collects is listed as inputs_0, inputs_1 and so on.
                collector, _, place = own.rpartition("_")
                stems += [f"L[{collector!r}][{place}]", f"L[{own!r}]"]
        for key in rest:
            stems = [stem + step for stem in stems for step in (f".{key}", f"[{key!r}]")]
        references |= dict.fromkeys(stems, name)
    return references


def _recurrent_shapes(
    x: torch.Tensor,
    hx: torch.Tensor | Sequence[torch.Tensor],
    params: Sequence[torch.Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[torch.Tensor, ...]:
    states = [hx] if isinstance(hx, torch.Tensor) else hx
    width = states[0].shape[-1] * (2 if bidirectional else 1)
    return x.new_empty([*x.shape[:2], width]), *map(torch.empty_like, states)


@contextmanager
def tracing() -> Iterator[None]:
    """For PyTorch's tracer, without its warnings and the graphs that it prints when it fails.

    To learn the shapes of a recurrent layer, the tracer would run it step by step, and so fix the
    length. Here it is told them.
    """
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(redirect_stderr(io.StringIO()))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.CRITICAL)
        for name in _RECURRENT:
            operator = getattr(torch.ops.aten, name).input
            stack.enter_context(_register_rnn_while_loop_decomposition(operator, _recurrent_shapes))
            operator._dispatch_cache.clear()
            stack.callback(operator._dispatch_cache.clear)
        yield


def reason_of(error: BaseException) -> str:
    """The first line of one of PyTorch's errors, without its remarks on debugging."""
    return re.sub(r"\s*\((unhinted|Size-like symbols).*", "", first_line(error))
