"""`edgeflow run`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import numpy as np
from typer import Argument, Option

from edgeflow.cli import generation, options
from edgeflow.cli.results import Results, require_array_suffix
from edgeflow.cli.terminal import UsageError, array_text, json_values, progress, say, say_json
from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.ir import Array
from edgeflow_runtime.text_arguments import ReplyOptions

if TYPE_CHECKING:
    from edgeflow_runtime import Spec

_CLASSES_SHOWN = 3


@dataclass(frozen=True)
class _Ranking:
    """A sample's best classes with their scores, of which None is one that is not finite."""

    sample: str
    best: list[tuple[str, float | None]]

    def as_json(self) -> dict[str, object]:
        top = [{"class": name, "score": score} for name, score in self.best]
        return {"sample": self.sample, "top": top}

    def __str__(self) -> str:
        best = ", ".join(f"{name} ({score})" for name, score in self.best)
        return one_line(f"{self.sample}: {best}")


def run(
    model: options.Model,
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT...", help=f"{options.DATA_HELP}.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT.npz", help="Save the outputs by name.")
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="How many classes to print; 3 if unset.")
    ] = None,
    tensor: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also give this tensor, or layer's result.")
    ] = None,
    source: Annotated[
        str | None,
        Option("--source", metavar="SOURCE", help="Needed for a --tensor that was fused away."),
    ] = None,
    signature: options.Signature = None,
    threads: options.Threads = None,
    scale: options.Scale = None,
    mean: options.Mean = None,
    std: options.Std = None,
    layout: options.Layout = None,
    sample_rate: options.SampleRate = None,
    decimal: options.Decimal = None,
    as_json: options.Json = False,
    text: Annotated[
        str | None,
        Option("--text", metavar="TEXT", help="For a language model to continue; - reads it in."),
    ] = None,
    max_tokens: generation.MaxTokens = None,
    temperature: generation.Temperature = None,
    top_k: generation.TopK = None,
    top_p: generation.TopP = None,
    min_p: generation.MinP = None,
    repetition_penalty: generation.RepetitionPenalty = None,
    seed: generation.Seed = None,
    stop: generation.Stop = None,
    context: generation.Context = None,
) -> None:
    """Run a .eflow file on sample data, or a language model on --text.

    It prints the top classes if the model has their names.
    """
    from edgeflow.conversion import convertible
    from edgeflow_converter.importers.downloads import local_source
    from edgeflow_converter.parity.reading import TensorReader
    from edgeflow_converter.parity.tensors import known_signature
    from edgeflow_converter.samples import batches
    from edgeflow_converter.samples.batch import names_of
    from edgeflow_converter.serialization import read_provenance
    from edgeflow_runtime import Interpreter, Model

    sampling = ReplyOptions(
        max_tokens=max_tokens,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        min_p=min_p,
        repetition_penalty=repetition_penalty,
        seed=seed,
        stop=stop,
    )
    options.require_with(text is not None, "--text", **sampling, context=context)
    if text is not None:
        if inputs:
            raise UsageError("give input files or --text, not both")
        options.refuse_with(
            "--text", output=output, top=top, tensor=tensor, source=source, signature=signature,
            scale=scale, mean=mean, std=std, layout=layout, sample_rate=sample_rate,
            decimal=decimal,
        )  # fmt: skip
        generator = generation.open_generator(model, threads, context)
        generation.continue_text(generator, text, sampling, as_json)
        return
    options.require_distinct(output, [model, source, *(inputs or ())])
    require_array_suffix(output)
    options.require_with(tensor, "--tensor", source=source)
    path = local_source(model)
    loaded = Model(path)
    if loaded.generates_text and not inputs:
        raise UsageError(f"{model} is a language model: give it --text, or use `edgeflow chat`")
    interpreter = Interpreter(loaded, threads=threads)
    signature = known_signature(signature, interpreter.signatures)
    ports = interpreter.signatures[signature]
    files = options.sample_files(inputs, scale, mean, std, layout, sample_rate, decimal)
    if files is None and ports.inputs:
        raise UsageError(f"give a file for the model's input {names_of(ports.inputs)}")
    data: object = replace(files, independent_rows=ports.independent_rows) if files else {}
    imported = convertible(source).source if source else None
    reader = TensorReader(interpreter, path, signature, tensor, imported) if tensor else None
    collected = Results()
    with progress("running", "samples") as advance:
        for batch in batches(data, ports.inputs, batch_size=32 if ports.independent_rows else None):
            if reader is None:
                results = interpreter.run(batch.feeds, signature)
            else:
                found, results = reader.run(batch.feeds)
                results |= {name: array for name, array in found.items() if name not in results}
            collected.add(batch, results)
            advance(batch.count)
    if output:
        collected.save(output)
    outputs, samples = collected.joined(), collected.sample_files
    class_names = read_provenance(path).labels or ()
    rankings = _rankings(outputs, ports.outputs, class_names, samples, top or _CLASSES_SHOWN)
    is_one_array = output is not None and output.lower().endswith(".npy")
    shown = outputs if is_one_array else outputs | collected.origins()
    if as_json:
        described = {name: _described(array, not output) for name, array in shown.items()}
        classes = [ranking.as_json() for ranking in rankings]
        say_json({"outputs": described, "samples": samples, "classes": classes})
        return
    for ranking in rankings:
        say(ranking)
    if output or tensor or not rankings or len(outputs) > 1:
        for name, array in shown.items():
            say(f"{one_line(name)}: {array.dtype.name}{list(array.shape)}")
            if not output:
                say(array_text(array))
    if output:
        say(f"wrote {one_line(output)}")


def _described(array: Array, with_values: bool) -> dict[str, object]:
    described: dict[str, object] = {"dtype": array.dtype.name, "shape": array.shape}
    if with_values:
        described["values"] = json_values(array)
    return described


def _rankings(
    outputs: Mapping[str, Array],
    specs: Sequence[Spec],
    classes: Sequence[str],
    samples: Sequence[str],
    count: int,
) -> list[_Ranking]:
    """From the first output that has one score for each class."""
    from edgeflow_converter.samples.fitting import as_real

    for spec in specs:
        array = outputs.get(spec.name)
        if classes and array is not None and array.squeeze().shape[-1:] == (len(classes),):
            rows = as_real(array, spec).reshape(-1, len(classes)).astype(np.float64)
            names = samples if len(samples) == len(rows) else map(str, range(len(rows)))
            best = np.argsort(-rows, kind="stable")[:, :count]
            return [
                _Ranking(name, [(classes[place], _rounded(row[place])) for place in places])
                for name, row, places in zip(names, rows, best, strict=True)
            ]
    return []


def _rounded(score: float) -> float | None:
    return float(f"{score:.4g}") if np.isfinite(score) else None
