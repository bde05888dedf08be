"""The converter's `convert`, `verify` and `read_tensors`, for models and functions as well."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeflow.core import ConcreteFunction, Function, nest
from edgeflow.core.shapes import STRING
from edgeflow.core.tracing import trace_program
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array, Program

if TYPE_CHECKING:
    from edgeflow.conversion.eager_engine import Signatures
    from edgeflow.conversion.text_models import TextModel
    from edgeflow.keras.models import Model
    from edgeflow_converter.conversion import Conversion
    from edgeflow_converter.parity import Engine, Report
    from edgeflow_converter.parity.verification import AnyVerification


@dataclass(frozen=True)
class Loaded:
    """A source as the converter takes it, and the Python functions behind it if it is ours."""

    source: object
    signatures: Signatures = field(default_factory=dict)
    from_keras_file: Model | None = None
    text_model: TextModel | None = None


def convert(
    source: Any,
    output: str | os.PathLike[str],
    *,
    quantize: str | None = None,
    calibration: Any = None,
    example: object = None,
    **options: Any,
) -> Conversion:
    """Converts a model to a .eflow file, or to ONNX if `output` ends in ".onnx", unverified.

    `source` is a Keras model, an `ef.function`, a dict of those by signature, an onnx.ModelProto,
    the path of an ONNX, TFLite or Keras file, or a model's folder or hf:// repository.
    It may also be a PyTorch `ExportedProgram`, a .pt2 file, or a module with an `example` of its
    arguments. `options` are `edgeflow_converter.convert`'s.
    """
    from edgeflow.conversion.steps import traced
    from edgeflow_converter import conversion

    for role in ("preprocess", "postprocess"):
        if callable(options.get(role)):
            options[role] = traced(options[role], role)
    loaded = convertible(source, example).source
    return conversion.convert(loaded, output, quantize=quantize, calibration=calibration, **options)


def verify(
    source: Any,
    model: str | os.PathLike[str] | bytes,
    inputs: Any = None,
    *,
    labels: Any = None,
    signature: str | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    trace: bool = False,
    report: str | os.PathLike[str] | None = None,
    trace_seconds: float | None = None,
    example: object = None,
    **options: Any,
) -> Report:
    """Compares a .eflow file with its source, on `inputs` or else on seeded noise.

    With `labels` it also gives the accuracy of both. `tolerance` is one for all outputs, or a dict
    by their names. A failure is traced to its layer, for at most `trace_seconds` (60). `trace`
    lists every layer's error in any case, as does `report`, the path of an HTML page to write.
    A PyTorch module needs the `example` that it was converted with.
    """
    options |= {"labels": labels, "signature": signature, "tolerance": tolerance}
    with verifying(source, model, inputs, example=example, **options) as verification:
        return verification.traced(trace, report, trace_seconds)


@contextmanager
def verifying(
    source: object,
    model: str | os.PathLike[str] | bytes,
    inputs: object,
    *,
    example: object = None,
    **options: Any,
) -> Iterator[AnyVerification]:
    """The verdict, with the source's engine kept open so that a loss can still be traced."""
    from edgeflow_converter.parity.verification import verification_of

    loaded = convertible(source, example)
    with _engine(source, loaded) as engine:
        if engine and loaded.text_model and isinstance(loaded.source, Program):
            engine = replace(engine, answer=partial(loaded.text_model.answer, loaded.source, model))
        yield verification_of(
            loaded.source,
            model,
            inputs,
            engine=engine,
            trainable=loaded.from_keras_file is not None or hasattr(source, "fit"),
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

    loaded = None if source is None else convertible(source).source
    return parity.read_tensors(model, feeds, names, source=loaded, signature=signature)


def _name_of(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return str(getattr(source, "name", None) or getattr(source, "__name__", "the source"))


def convertible(source: Any, example: object = None) -> Loaded:
    from edgeflow_converter.importers.downloads import convertible_source
    from edgeflow_converter.importers.formats import is_export, source_kind
    from edgeflow_converter.importers.torch.sources import is_torch, with_example

    source = with_example(source, example)
    source, from_keras_file = convertible_source(source), None
    if is_export(source):
        return exported(source)
    if isinstance(source, str | os.PathLike) and source_kind(source) == "keras":
        from edgeflow.keras.models import load_model

        try:
            source = from_keras_file = load_model(source, compile=False)
        except ValueError as error:
            raise ConversionError(str(error).replace("cannot load", "cannot convert", 1)) from None
    named = source if isinstance(source, Mapping) else {DEFAULT_SIGNATURE: source}
    if not named:
        raise ConversionError("there is nothing to convert: the dict of signatures is empty")
    if not any(callable(each) and not is_torch(each) for each in named.values()):
        return Loaded(source)
    try:
        if text_model := _text_model(source):
            named = {DEFAULT_SIGNATURE: text_model.network()}
        signatures = {name: _signature_of(each) for name, each in named.items()}
        program = trace_program(signatures)
    except ValueError as error:
        raise ConversionError(f"cannot convert {_name_of(source)}: {error}") from error
    if text_model:
        program = replace(program, preprocessing=text_model.steps)
    return Loaded(program, signatures, from_keras_file, text_model)


def exported(folder: str | os.PathLike[str], keys: Sequence[str] | None = None) -> Loaded:
    """The signatures of a folder that `saved_model.save` wrote: all, or those with these keys."""
    from edgeflow.saved_model import load

    try:
        saved = load(folder).signatures
    except (ValueError, OSError) as error:
        raise ConversionError(str(error).replace("cannot load", "cannot convert", 1)) from None
    if not saved:
        raise ConversionError(
            f"cannot convert {os.fspath(folder)}: it has no signatures. Save it again with "
            "signatures=function.get_concrete_function(...)"
        )
    chosen = chosen_keys(saved, keys)
    signatures = {key: saved[key].signature() for key in chosen}
    default, *others = chosen
    aliases = tuple(key for key in others if saved[key].traces == saved[default].traces)
    try:
        program = trace_program(signatures)
    except ValueError as error:
        raise ConversionError(f"cannot convert {os.fspath(folder)}: {error}") from error
    return Loaded(replace(program, aliases=aliases), signatures)


def chosen_keys(present: Collection[str], keys: Sequence[str] | None) -> list[str]:
    for key in keys or ():
        if key not in present:
            raise ValueError(f'there is no signature "{key}" among {", ".join(present)}')
    return list(dict.fromkeys(keys or present))


def _text_model(source: object) -> TextModel | None:
    """For a Keras model that takes strings."""
    inputs = source._exported_inputs() if hasattr(source, "_exported_inputs") else None
    if inputs is None or all(x.dtype != STRING for x in nest.flatten(inputs)):
        return None
    from edgeflow.conversion.text_models import TextModel

    return TextModel.of(source)  # type: ignore[arg-type]


def _signature_of(source: Any) -> tuple[Callable[..., Any], Sequence[Any]]:
    if hasattr(source, "inference_function"):
        source = source.inference_function()
    if isinstance(source, Function | ConcreteFunction):
        return source.signature()
    package = type(source).__module__.partition(".")[0]
    advice = {
        "torch": "export it with torch.export.export(module, (example,))",
        "keras": 'save it with model.save("model.keras")',
    }
    if package in advice:
        raise ValueError(f"it is a model of another framework; {advice[package]}, and convert that")
    raise ValueError("wrap it as ef.function(f, input_signature=[ef.TensorSpec(shape, dtype)])")


@contextmanager
def _engine(source: object, loaded: Loaded) -> Iterator[Engine | None]:
    """The reference, where the converter does not have one of its own for the source."""
    from edgeflow.conversion.eager_engine import eager_engine
    from edgeflow_converter.importers.downloads import local_source
    from edgeflow_converter.importers.engine import importer_unchecked

    with ExitStack() as stack:
        engine, unchecked = None, tuple[str, ...]()
        if loaded.from_keras_file is not None and loaded.text_model:
            unchecked = importer_unchecked("Keras's model takes no ids to compare the network on")
        elif loaded.from_keras_file is not None:
            from edgeflow.conversion.keras_engine import KerasUnavailable, keras_engine

            try:
                assert isinstance(source, str | os.PathLike)
                path = Path(local_source(source))
                engine = stack.enter_context(keras_engine(path, loaded.from_keras_file))
            except KerasUnavailable as reason:
                unchecked = importer_unchecked(str(reason))
        if engine is None and loaded.signatures:
            engine = replace(
                stack.enter_context(eager_engine(loaded.signatures)), unchecked=unchecked
            )
        yield engine
