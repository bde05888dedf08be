"""The converter's `convert`, `verify` and `read_tensors`, for models and functions as well."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from edgeflow.core import ConcreteFunction, Function, TensorSpec, convert_to_tensor, nest, observing
from edgeflow.core.tracing import input_names, output_names, record, trace_program
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array, Program

if TYPE_CHECKING:
    from edgeflow_converter.conversion import Conversion
    from edgeflow_converter.parity import Engine, Report

# A Python function and its arguments' TensorSpecs, by signature.
Signatures = dict[str, tuple[Any, Any]]


def convert(
    source: Any,
    output: str | os.PathLike[str],
    *,
    quantize: str | None = None,
    calibration: Any = None,
    **options: Any,
) -> Conversion:
    """Converts a model to a .eflow file, or to ONNX if `output` ends in ".onnx", unverified.

    `source` is a Keras model, an `ef.function`, a dict of those by signature, an onnx.ModelProto,
    or the path of an ONNX, TFLite or Keras file. `options` are `edgeflow_converter.convert`'s.
    """
    from edgeflow_converter import conversion

    loaded = convertible(source)[0]
    return conversion.convert(loaded, output, quantize=quantize, calibration=calibration, **options)


def verify(
    source: Any,
    model: str | os.PathLike[str] | bytes,
    inputs: Any = None,
    *,
    labels: Any = None,
    signature: str | None = None,
    tolerance: float | None = None,
    trace: bool = False,
    report: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Report:
    """Compares a .eflow file with its source, on `inputs` or else on seeded noise.

    With `labels` it also gives the accuracy of both. A failure is traced to its layer; `trace`
    lists every layer's error in any case, as does `report`, the path of an HTML page to write.
    """
    from edgeflow_converter import parity

    loaded, signatures = convertible(source)
    with _eager_engine(signatures) as engine:
        return parity.verify(
            loaded,
            model,
            inputs,
            labels=labels,
            signature=signature,
            tolerance=tolerance,
            trace=trace,
            report=report,
            engine=engine,
            source_name=_name_of(source),
            **options,
        )


def read_tensors(
    model: str | os.PathLike[str] | bytes,
    feeds: Mapping[str, Any],
    names: Sequence[str] | None = None,
    *,
    source: Any = None,
    signature: str | None = None,
) -> dict[str, Array]:
    """Intermediate tensors of one run of a .eflow file, by tensor or layer name; all by default.

    One that fusion left out of the file needs `source`, whose layers then compute it from the
    nearest tensors of the run. Reading changes no result.
    """
    from edgeflow_converter import parity

    loaded = None if source is None else convertible(source)[0]
    return parity.read_tensors(model, feeds, names, source=loaded, signature=signature)


def _name_of(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return str(getattr(source, "name", None) or getattr(source, "__name__", "the source"))


def convertible(source: Any) -> tuple[Any, Signatures]:
    """The source as the converter takes it, and the Python functions behind it if it is ours."""
    from edgeflow_converter.downloads import local_source
    from edgeflow_converter.formats import source_kind

    source = local_source(source)
    if isinstance(source, str | os.PathLike) and source_kind(source) == "keras":
        from edgeflow.keras.models import load_model

        try:
            source = load_model(source, compile=False)
        except ValueError as error:
            raise ConversionError(str(error).replace("cannot load", "cannot convert", 1)) from None
    named = source if isinstance(source, Mapping) else {DEFAULT_SIGNATURE: source}
    if not named:
        raise ConversionError("there is nothing to convert: the dict of signatures is empty")
    if not any(map(callable, named.values())):
        return source, {}
    try:
        signatures = {name: _signature_of(each) for name, each in named.items()}
        program: Program = trace_program(signatures)
    except ValueError as error:
        raise ConversionError(f"cannot convert {_name_of(source)}: {error}") from error
    return program, signatures


def _signature_of(source: Any) -> tuple[Any, Any]:
    if hasattr(source, "inference_function"):
        source = source.inference_function()
    if isinstance(source, Function | ConcreteFunction):
        return source.signature()
    package = type(source).__module__.partition(".")[0]
    advice = {
        "torch": 'export it with torch.onnx.export(module, (example,), "model.onnx")',
        "keras": 'save it with model.save("model.keras")',
    }
    if package in advice:
        raise ValueError(f"it is a model of another framework; {advice[package]}, and convert that")
    raise ValueError("wrap it as ef.function(f, input_signature=[ef.TensorSpec(shape, dtype)])")


@contextmanager
def _eager_engine(signatures: Signatures) -> Iterator[Engine | None]:
    """The functions run eagerly. Variables that they assign get their values back afterwards."""
    from edgeflow_converter.parity import Engine

    if not signatures:
        yield None
        return
    recordings = {name: record(*signature) for name, signature in signatures.items()}
    before = {v: v.numpy().copy() for each in recordings.values() for v in each.assigned}

    def reset() -> None:
        for variable, value in before.items():
            variable.assign(value)

    def observed_run(
        name: str, feeds: dict[str, Array], seen: dict[str, Array]
    ) -> dict[str, Array]:
        function, specs = signatures[name]
        names = iter(input_names(function, specs))
        arguments = nest.map_structure(
            lambda x: convert_to_tensor(feeds[next(names)]) if isinstance(x, TensorSpec) else x,
            specs,
        )
        # An observer also keeps inner ef.functions off the runtime.
        with observing(seen.__setitem__):
            results = [np.array(y) for y in nest.flatten(function(*arguments)) if y is not None]
        return dict(zip(output_names(recordings[name].results), results, strict=True))

    def intermediates(name: str, feeds: dict[str, Array]) -> dict[str, Array]:
        seen: dict[str, Array] = {}
        observed_run(name, feeds, seen)
        return seen

    try:
        yield Engine(
            "the eager trainer",
            lambda name, feeds: observed_run(name, feeds, {}),
            intermediates,
            reset,
        )
    finally:
        reset()
