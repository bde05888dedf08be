"""ExportArchive: functions by name and the variables behind them, for `saved_model.load`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence

from edgeflow.core import Function, Module, TensorSpec, Variable, nest
from edgeflow.core.shapes import STRING
from edgeflow.core.types import Structure
from edgeflow.keras.engine.layer import Layer

__all__ = ["ExportArchive"]

_RESERVED = ("signatures", "variables", "trainable_variables", "non_trainable_variables")


def as_specs(structure: object) -> Structure[TensorSpec]:
    """From anything with a shape and a type, such as a `keras.Input` or an array."""

    def spec(x: TensorSpec) -> TensorSpec:
        if isinstance(x, TensorSpec):
            return x
        if not hasattr(x, "shape") or not hasattr(x, "dtype"):
            raise TypeError(f"input_signature holds TensorSpecs or tensors, not {x!r:.40}")
        sizes = [size if isinstance(size, int) else None for size in x.shape]
        return TensorSpec(sizes, x.dtype, getattr(x, "name", None))

    specs: Structure[TensorSpec] = nest.map_structure(spec, structure)
    return specs


def takes_strings(specs: object) -> bool:
    return any(spec.dtype == STRING for spec in nest.flatten(specs))


class ExportArchive:
    """Add endpoints, and then `write_out`. The first endpoint is also `serving_default`."""

    def __init__(self) -> None:
        self._endpoints: dict[str, Function] = {}
        self._collections: dict[str, list[Variable]] = {}
        self._tracked: list[Layer | Module] = []

    def track(self, resource: Layer | Module) -> None:
        """Its variables are saved even where no endpoint uses them, and keep their order."""
        if not isinstance(resource, Layer | Module):
            raise ValueError(f"track takes a layer, a model or a Module, not {resource!r:.40}")
        self._tracked.append(resource)

    def _require_free(self, name: str) -> None:
        if name in (*_RESERVED, *self._endpoints, *self._collections):
            raise ValueError(f'the name "{name}" is taken')

    def add_endpoint(
        self,
        name: str,
        fn: Callable[..., object],
        input_signature: Sequence[object] | None = None,
    ) -> Function:
        """`fn` needs an `input_signature`, unless it is an `ef.function` that has been traced."""
        self._require_free(name)
        if input_signature is not None:
            fn = Function(fn, list(map(as_specs, input_signature)))
        if not isinstance(fn, Function) or not fn.known_arguments():
            raise ValueError(f'the endpoint "{name}" needs an input_signature')
        self._endpoints[name] = fn
        return fn

    def add_variable_collection(self, name: str, variables: Iterable[Variable]) -> None:
        """The loaded object has them as a list under this name."""
        self._require_free(name)
        listed = list(variables)
        if not all(isinstance(variable, Variable) for variable in listed):
            raise ValueError(f'the collection "{name}" can hold only variables')
        self._collections[name] = listed

    def write_out(
        self, filepath: str | os.PathLike[str], options: object = None, verbose: bool = True
    ) -> None:
        """`options` is a `saved_model.SaveOptions`. TensorFlow cannot read the folder."""
        from edgeflow import saved_model

        if not self._endpoints:
            raise ValueError("there is nothing to export: call add_endpoint first")
        signatures = {}
        for name, function in self._endpoints.items():
            arguments, keywords = function.known_arguments()[0]
            signatures[name] = function.get_concrete_function(*arguments, **keywords)
        first = next(iter(signatures.values()))
        signatures.setdefault(saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY, first)
        owners = (*self._tracked, *signatures.values())
        variables = list(dict.fromkeys(v for owner in owners for v in owner.variables))
        root = Module()
        vars(root).update(
            self._endpoints | self._collections,
            variables=variables,
            trainable_variables=[v for v in variables if v.trainable],
            non_trainable_variables=[v for v in variables if not v.trainable],
        )
        saved_model.save(root, filepath, signatures, options)  # type: ignore[arg-type]
        if verbose:
            print(
                f"Exported {', '.join(self._endpoints)} to {os.fspath(filepath)}, for "
                "edgeflow.saved_model.load and edgeflow.convert. TensorFlow cannot read it."
            )
