"""Which functions a folder offers by name, and TensorFlow's names for their inputs and outputs."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeAlias, TypeGuard

from edgeflow.core import ConcreteFunction, Function, TensorSpec, nest

DEFAULT_SERVING_SIGNATURE_DEF_KEY = "serving_default"

Traced: TypeAlias = Function | ConcreteFunction
Signatures: TypeAlias = Traced | Mapping[str, Traced] | None


def is_settled(item: object) -> TypeGuard[Traced]:
    """Whether its arguments are declared."""
    return isinstance(item, ConcreteFunction) or (
        isinstance(item, Function) and item.input_signature is not None
    )


def by_name(given: Traced | Mapping[str, Traced]) -> dict[str, Traced]:
    """With the default first."""
    named = given if isinstance(given, Mapping) else {DEFAULT_SERVING_SIGNATURE_DEF_KEY: given}
    chosen: dict[str, Traced] = {}
    for key in sorted(named, key=lambda key: key != DEFAULT_SERVING_SIGNATURE_DEF_KEY):
        function = named[key]
        has_one_trace = isinstance(function, Function) and len(function.known_arguments()) == 1
        if not isinstance(key, str) or not (is_settled(function) or has_one_trace):
            raise ValueError(
                f"the signature {key!r} needs a name, and an ef.function with an input_signature "
                "or the result of its get_concrete_function(...)"
            )
        chosen[key] = function
    return chosen


def _numbered(names: Iterable[str]) -> list[str]:
    """Repeats of `x` become `x_1`, `x_2` and so on."""
    counts: Counter[str] = Counter()
    found: list[str] = []
    for name in names:
        candidate = name
        while candidate in found:
            counts[name] += 1
            candidate = f"{name}_{counts[name]}"
        found.append(candidate)
    return found


def input_names(concrete: ConcreteFunction) -> list[str]:
    """For each TensorSpec, its name or else its parameter's."""
    arguments, keywords = concrete.structured_input_signature
    parameters = inspect.signature(concrete.function.python_function).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    for rest in (p.name for p in parameters if p.kind is p.VAR_POSITIONAL):
        names += [f"{rest}_{place}" for place in range(len(arguments) - len(names))]
    named = [*zip(names, arguments, strict=False), *sorted(keywords.items())]
    return _numbered(
        leaf.name or name
        for name, argument in named
        for leaf in nest.flatten(argument)
        if isinstance(leaf, TensorSpec)
    )


def output_names(concrete: ConcreteFunction) -> list[str]:
    """For each result, its key or field, or else `output_0`, `output_1` and so on."""
    results = concrete.structured_outputs
    paths = [path for path, _ in nest.flatten_with_paths(results)]
    if None in nest.flatten(results) or any(len(path) > 1 for path in paths):
        raise ValueError("it must give a tensor, or a flat list or dict of tensors")
    steps = [path[0] if path else 0 for path in paths]
    return [step if isinstance(step, str) else f"output_{step}" for step in steps]
